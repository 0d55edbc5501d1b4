"""What goes wrong in a template or an expression."""

from dataclasses import dataclass

from tidings.model.errors import TidingsError


class TemplateError(TidingsError):
    """A template or expression failed. The text never holds data values: they may be secrets."""

    def __init__(self, message: str, line: int | None = None, file: str | None = None) -> None:
        super().__init__(message)
        self.line = line
        self.file = file


@dataclass(frozen=True, slots=True)
class TemplateProblem:
    """A fault found before sending. `line` counts within `file`, or else within the field."""

    path: tuple[str | int, ...]
    file: str | None
    line: int | None
    message: str
