"""A commit is done only once the synchronous replica, if there is one, has it too.

PostgreSQL commits on its own disk first, and then waits for the replica. If that wait is cut short,
the transaction is visible to all, yet a failover would undo it.
"""

from collections.abc import Awaitable
from typing import Any

import asyncpg
from sqlalchemy import text

from tidings.model.errors import ServiceUnavailable

# For a transaction that finds its work done, and writes nothing. Locking a row writes to the log,
# so its commit waits until the replica has all that it has read.
CONFIRM = text("SELECT FROM tidings_schema FOR KEY SHARE")


class Connection(asyncpg.Connection):  # type: ignore[misc]
    """Raises where a wait was cancelled. The server reports success, with only a warning."""

    _unconfirmed = False

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        self.add_log_listener(Connection._hear)

    def execute(self, *args: Any, **options: Any) -> Awaitable[Any]:
        return self._confirmed(super().execute(*args, **options))

    def fetch(self, *args: Any, **options: Any) -> Awaitable[Any]:
        return self._confirmed(super().fetch(*args, **options))

    def fetchval(self, *args: Any, **options: Any) -> Awaitable[Any]:
        return self._confirmed(super().fetchval(*args, **options))

    def _hear(self, message: asyncpg.PostgresLogMessage) -> None:
        # Its text is translated, and its code is that of any warning.
        if message.severity_en == "WARNING" and message.server_source_filename == "syncrep.c":
            self._unconfirmed = True

    async def _confirmed(self, statement: Awaitable[Any]) -> Any:
        try:
            answer = await statement
        except AttributeError:
            # The driver's way of failing when it is cut between the steps of one statement.
            if self.is_closed():
                raise asyncpg.ConnectionDoesNotExistError("connection was closed") from None
            raise
        if self._unconfirmed:
            self.terminate()
            raise ServiceUnavailable("PostgreSQL's replica has not confirmed a commit")
        return answer
