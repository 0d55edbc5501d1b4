"""The upgrade gate: keeps out what an older release could not read, while it may still run."""

from tidings.db import schema
from tidings.db.database import Database
from tidings.model.errors import Conflict
from tidings.model.releases import LATEST, Release


class UpgradeUnfinished(Conflict):
    def __init__(self, what: str) -> None:
        super().__init__(
            f"{what} cannot be used until the upgrade is finished. Once no process of the "
            "previous release is left, run `tidings migrate --finish`."
        )


class Gate:
    """`since` is the release that added something. What is once allowed stays allowed."""

    def __init__(self, db: Database) -> None:
        self._db = db
        # The oldest release that may be running, as far as this process has heard.
        self.oldest = Release.FIRST

    def allows(self, since: Release) -> bool:
        return self.oldest >= since

    async def refresh(self, since: Release = LATEST) -> bool:
        """Whether that is allowed now. Once it is, this costs nothing."""
        if not self.allows(since):
            served = await schema.oldest_served(self._db) or ""
            self.oldest = max([self.oldest, *(each for each in Release if each <= served)])
        return self.allows(since)

    async def require(self, what: str, since: Release) -> None:
        """Call this before storing something new, and outside any transaction.

        `what` begins the refusal's sentence, as in "The field `tenant`".
        """
        if not await self.refresh(since):
            raise UpgradeUnfinished(what)
