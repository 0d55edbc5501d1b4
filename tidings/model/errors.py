"""Refusals that a person can act on."""

from collections.abc import Iterable
from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class FieldError:
    field: str
    message: str

    def __str__(self) -> str:
        return f"{self.field}: {self.message}" if self.field else self.message


def path_of(location: tuple[int | str, ...]) -> str:
    return "".join(f"[{p}]" if isinstance(p, int) else f".{p}" for p in location).lstrip(".")


class TidingsError(Exception):
    """An expected failure. Its text is one clear line, safe to show and to log."""


class Invalid(TidingsError):
    """The input is wrong in the named fields."""

    def __init__(self, errors: Iterable[FieldError]) -> None:
        self.errors = list(errors)
        super().__init__("; ".join(map(str, self.errors)))

    def __reduce__(self) -> tuple[object, ...]:
        # The default would rebuild it from its text, and task queues pickle exceptions.
        return type(self), (self.errors,), self.__dict__

    @classmethod
    def at(cls, field: str, message: str) -> "Invalid":
        return cls([FieldError(field, message)])


class TooLarge(Invalid):
    """The input is past a size limit."""


class NotFound(TidingsError):
    """Nothing has that id."""


class Forbidden(TidingsError):
    """The caller's scopes do not reach that far."""


class TooSoon(TidingsError):
    """It has been done too often lately."""


class Conflict(TidingsError):
    """The request is well formed, but the thing's state forbids it."""


class ServiceUnavailable(TidingsError):
    """The database or the broker cannot be used now. Trying again later is safe."""


def inside(field: str, error: Invalid) -> Invalid:
    """The same mistakes, named from the document that holds them under `field`."""
    return type(error)(
        FieldError(f"{field}.{e.field}".rstrip("."), e.message) for e in error.errors
    )
