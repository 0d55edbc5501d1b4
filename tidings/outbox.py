"""Emit events inside your own database transaction. `tidings relay` sends those that commit."""

from collections.abc import Coroutine
from inspect import isawaitable
from typing import TYPE_CHECKING, Any, Unpack, overload

import sqlalchemy as sa

from tidings.model.emitting import EventFields, identified
from tidings.model.errors import Invalid
from tidings.model.event import read_event

if TYPE_CHECKING:
    from sqlalchemy.ext.asyncio import AsyncConnection, AsyncSession, async_scoped_session
    from sqlalchemy.orm import Session, scoped_session

__all__ = ["define_table", "emit"]


def define_table(metadata: sa.MetaData) -> sa.Table:
    """Add `tidings_outbox` to your metadata, for `create_all` or Alembic to create."""
    # The variant lets an application's tests run on SQLite.
    seq = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
    return sa.Table(
        "tidings_outbox",
        metadata,
        sa.Column("seq", seq, sa.Identity(), primary_key=True),
        sa.Column("event", sa.JSON, nullable=False),
        keep_existing=True,
    )


_INSERT = sa.insert(define_table(sa.MetaData())).inline()


@overload
def emit(
    session: "Session | scoped_session[Any] | sa.Connection",
    type: str,
    **fields: Unpack[EventFields],
) -> str: ...
@overload
def emit(
    session: "AsyncSession | async_scoped_session[Any] | AsyncConnection",
    type: str,
    **fields: Unpack[EventFields],
) -> Coroutine[Any, Any, str]: ...
def emit(session: Any, type: str, **fields: Unpack[EventFields]) -> Any:
    """Add an event to the session's transaction and give its id. Await it if the session is async.

    A malformed event raises `Invalid` before anything is written.
    """
    event = identified({"type": type, **fields})
    _check(event)
    id, inserting = str(event["id"]), session.execute(_INSERT, {"event": event})

    async def inserted() -> str:
        await inserting
        return id

    return inserted() if isawaitable(inserting) else id


def _check(event: dict[str, Any]) -> None:
    try:
        read_event(event, "US")
    except Invalid as error:
        # Only the server knows the region in which to read a phone number.
        if errors := [each for each in error.errors if not each.field.endswith(".phone")]:
            raise Invalid(errors) from None
