"""Lists, a page at a time. A cursor holds the sort key of the last item."""

import re
from base64 import urlsafe_b64decode, urlsafe_b64encode
from collections.abc import Callable, Sequence
from typing import Annotated, Any, Generic, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from tidings.model import documents
from tidings.model.errors import Invalid
from tidings.model.fields import Instant, Model

T = TypeVar("T")
R = TypeVar("R")


class View(BaseModel):
    """Something that the API answers."""

    model_config = ConfigDict(json_schema_serialization_defaults_required=True, defer_build=True)


class Page(View, Generic[T]):
    items: list[T]
    next: str | None = Field(description="The `cursor` of the next page, if there is one.")

    @classmethod
    def model_parametrized_name(cls, params: tuple[Any, ...]) -> str:
        return f"{params[0].__name__}Page"


class Paging(Model):
    limit: int = Field(default=100, ge=1, le=1000)
    cursor: str | None = Field(default=None, description="The `next` of the page before.")

    def after(self, *kinds: Callable[[str], Any]) -> list[Any] | None:
        """The cursor's parts, each read by its kind. None for the first page."""
        if not self.cursor:
            return None
        try:
            parts = documents.parse(urlsafe_b64decode(self.cursor + "=="))
            if not isinstance(parts, list) or any(type(p) is not str or "\x00" in p for p in parts):
                raise ValueError
            return [kind(part) for kind, part in zip(kinds, parts, strict=True)]
        except (ValueError, Invalid):
            raise Invalid.at("cursor", "pass the `next` of the page before, unchanged") from None

    def page(
        self, rows: Sequence[R], show: Callable[[R], T], key: Callable[[R], Sequence[object]]
    ) -> Page[T]:
        """`rows` were fetched with a limit of one more than this page's."""
        kept, cursor = rows[: self.limit], None
        if len(rows) > self.limit:
            parts = documents.dump([str(part) for part in key(kept[-1])])
            cursor = urlsafe_b64encode(parts.encode()).decode().rstrip("=")
        return Page(items=[show(row) for row in kept], next=cursor)


def serial(text: str) -> int:
    """A cursor's part that is compared with a bigint."""
    if not 0 <= (number := int(text)) < 2**63:
        raise ValueError
    return number


def _with_plus(text: object) -> object:
    return re.sub(r"(?<=\d) (?=\d\d:?\d\d$)(?<!-\d\d )", "+", text) if type(text) is str else text


# In a query, the unescaped `+` of an offset arrives as a space.
QueryInstant = Annotated[Instant, BeforeValidator(_with_plus)]
