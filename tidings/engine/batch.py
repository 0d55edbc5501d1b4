"""What every stage works with, for the length of one transaction."""

from collections import Counter
from collections.abc import Awaitable, Callable, Hashable, Sequence
from dataclasses import dataclass, field
from datetime import datetime

from tidings.engine.budget import Budget
from tidings.engine.calls import Files
from tidings.engine.changes import Changes
from tidings.engine.storage import Storage
from tidings.model.keys import Tenant
from tidings.model.links import Links
from tidings.rules.ruleset import RuleSet


@dataclass(slots=True, kw_only=True)
class Batch:
    storage: Storage
    rules: RuleSet
    links: Links
    budget: Budget
    # Patterns of the only addresses that may be sent to. Empty: all.
    only_to: Sequence[str] = ()
    # False while processes of the first release may still run.
    upgraded: bool = True
    # Gives rules that are at least of that version, or for None the very latest.
    newer_rules: Callable[[int | None], Awaitable[RuleSet]] | None = None
    # None where no provider is called.
    shelf: Files | None = None
    changes: Changes = field(default_factory=Changes)
    # For each `cancels.Subject` that was found to be stopped, the seq of the cancel.
    stopped_by: dict[Hashable, int] = field(default_factory=dict)
    # The work done for each tenant beyond one item a timer, which counts against its share.
    effort: Counter[Tenant] = field(default_factory=Counter)

    @property
    def now(self) -> datetime:
        return self.storage.now

    async def catch_up(self, version: int | None = None) -> None:
        """Another process may have had a newer config."""
        if self.newer_rules and (version is None or version > self.rules.version):
            self.rules = await self.newer_rules(version)

    async def write(self) -> None:
        changes, self.changes = self.changes, Changes()
        await self.storage.write(changes)
