"""A lane's ready queue as a worker sees it, and the one that is only PostgreSQL."""

from typing import Protocol
from uuid import UUID

from tidings.db.transaction import Transaction
from tidings.scheduler.agenda import Agenda


class ReadyQueue(Protocol):
    async def wait(self) -> None:
        """Until there may be work."""

    def size(self) -> int | None:
        """How much `pull` could give now, if that is known."""

    async def pull(self, tx: Transaction, limit: int) -> list[UUID]:
        """Lock up to `limit` timers that are ours to take. `tx` must move or delete each."""

    async def confirm(self) -> None:
        """What was pulled has committed."""

    async def release(self) -> None:
        """Give back whatever is held, until the next `wait`."""


class DirectQueue:
    """Claims from the timer table itself."""

    def __init__(self, agenda: Agenda, lane: str) -> None:
        self._agenda, self._lane = agenda, lane

    async def wait(self) -> None:
        await self._agenda.due(self._lane)

    def size(self) -> int | None:
        return None

    async def pull(self, tx: Transaction, limit: int) -> list[UUID]:
        return [ticket.id for ticket in await self._agenda.lock(tx, self._lane, limit)]

    async def confirm(self) -> None:
        pass

    async def release(self) -> None:
        pass
