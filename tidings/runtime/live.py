"""What every stage of one process shares: the database, the keyring and the live config."""

import asyncio
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from dataclasses import replace
from functools import partial

from sqlalchemy import text

from tidings.config.additions import additions
from tidings.config.edits import Edit
from tidings.config.errors import ConfigInvalid
from tidings.config.loader import load
from tidings.config.spec import Config
from tidings.db import schema
from tidings.db.database import Database
from tidings.db.gate import Gate, UpgradeUnfinished
from tidings.db.transaction import Transaction
from tidings.engine.batch import Batch
from tidings.engine.budget import Budget
from tidings.model.happenings import Happening
from tidings.model.keyring import Keyring
from tidings.model.links import Links
from tidings.model.releases import Release
from tidings.model.settings import Settings
from tidings.providers.aws.identity import Identity
from tidings.providers.aws.s3 import S3
from tidings.rules.ruleset import RuleSet
from tidings.runtime.removed import Removal, with_removed
from tidings.runtime.shelf import Shelf
from tidings.scheduler.loops import Loops, every, wait_at_most
from tidings.scheduler.shortcuts import Shortcut
from tidings.store import config_versions, roots
from tidings.store.storage import Postgres
from tidings.telemetry.logs import log

_POLL = 1.0
_PING = text("SELECT 1")
# Heavy items are done here, one at a time: more threads would only crowd out the event loop.
# Urgent work has its own.
_THREADS = {urgent: ThreadPoolExecutor(1, "heavy") for urgent in (False, True)}


class Runtime:
    def __init__(self, settings: Settings, db: Database, keyring: Keyring) -> None:
        self.settings, self.db, self.keyring = settings, db, keyring
        self.links = Links(settings.public_url, keyring)
        self.gate = Gate(db)
        bucket = settings.bucket
        self.s3 = S3(bucket, Identity(settings.environ, bucket.region)) if bucket else None
        self.shelf = Shelf(self.s3, keyring)
        # Replaced whole. Read it once for each batch, so that the batch sees one version.
        self.config: Config = load({})
        # By lane: the dispatchers that run in this process.
        self.shortcuts: dict[str, Shortcut] = {}
        self._seen = 0
        # The files that this process last applied and what they gave, so that they load only once.
        self._checked: tuple[Mapping[str, str], Config] | None = None
        self._listeners: list[Callable[[], object]] = []
        self._reloading = asyncio.Lock()
        self._applied = asyncio.Event()
        db.signals.subscribe(config_versions.APPLIED, lambda *_: self._applied.set())

    def on_config(self, listener: Callable[[], object]) -> None:
        self._listeners.append(listener)

    async def check(self, files: Mapping[str, str]) -> Config:
        """The config that these files would make live, or the refusal that applying would get."""
        config = await asyncio.to_thread(load, files)
        if not await self.gate.refresh():
            found = additions(files, config, self.gate.oldest)
            if new := await asyncio.to_thread(next, found, None):
                raise UpgradeUnfinished(new)
        return config

    async def apply(
        self,
        files: Mapping[str, str],
        by: str | None = None,
        *,
        dry_run: bool = False,
        edits: Callable[[Config, Config], Sequence[Edit]] = lambda old, new: (),
    ) -> tuple[Config, Config]:
        """Store a new version, or raise `ConfigInvalid` and leave the old one live.

        Gives the config that was live, and the new one with its number and its warnings.
        `edits` is given those two, and says which edits the new one holds, or refuses it.
        """
        new = await self.check(files)
        if not dry_run:
            self._checked = dict(files), new
        number = None
        while number is None:
            await self.reload()
            old, after = self.config, self._seen
            held = edits(old, new)
            removal = await Removal.of(self.db, old.rules, new.rules)
            store = partial(self._store, files, by, held, removal, after)
            number = old.version if dry_run else await self.db.run(store)
        await self.reload()
        return old, replace(new, version=number, warnings=(*new.warnings, *removal.warnings))

    async def _store(
        self,
        files: Mapping[str, str],
        by: str | None,
        edits: Sequence[Edit],
        removal: Removal,
        after: int,
        tx: Transaction,
    ) -> int | None:
        """None if another version has come first, from which other names may be removed."""
        number = await config_versions.add(tx, self.keyring, files, by, after, edits)
        if number is not None:
            await removal.record(tx)
        return number

    def batch(self, tx: Transaction, *, urgent: bool = False) -> Batch:
        """For a stage of the engine to work in this transaction."""
        return Batch(
            storage=Postgres(tx, self.keyring, self.config.callbacks, self.shortcuts),
            rules=self.config.rules,
            links=self.links,
            budget=Budget(
                thread=_THREADS[urgent],
                keep_alive=partial(tx.execute, _PING),
                give_way=tx.courtesy.give_way,
            ),
            only_to=self.settings.only_to,
            upgraded=self.gate.allows(Release.SECOND),
            newer_rules=self._newer_rules,
            shelf=self.shelf,
        )

    async def reload(self) -> None:
        async with self._reloading:
            await self.gate.refresh()
            if not (version := await config_versions.latest(self.db, self._seen)):
                return
            files = version.files(self.keyring)
            try:
                config = await self._load(files, version.number)
                rules = await with_removed(self.db, self.keyring, config.rules, self.config.rules)
                self.config = replace(config, rules=rules, edits=version.edits)
                self.db.listeners = {
                    what: [name for name, each in config.callbacks.items() if what in each.events]
                    for what in Happening
                }
            except ConfigInvalid as error:
                # Say, a plug-in that this process lacks. Starting without rules would lose events.
                if not self._seen:
                    raise
                log.error("kept the old config", refused=version.number, problems=str(error))
            self._seen = version.number
            for listener in self._listeners:
                listener()

    async def _load(self, files: Mapping[str, str], number: int) -> Config:
        if self._checked and self._checked[0] == files:
            config = self._checked[1]
            return replace(config, version=number, rules=replace(config.rules, version=number))
        return await asyncio.to_thread(load, files, number)

    async def _newer_rules(self, version: int | None) -> RuleSet:
        if version is None or version > self._seen:
            await self.reload()
        return self.config.rules

    async def until_reload(self) -> None:
        await wait_at_most(_POLL, self._applied)
        self._applied.clear()


@asynccontextmanager
async def open_runtime(settings: Settings) -> AsyncIterator[Runtime]:
    """Raises a one-line `TidingsError` if the database, its schema or the secret key is wrong."""
    db, loops = Database(settings.database_url, lease=settings.lease), Loops()
    try:
        await schema.check(db)
        runtime = Runtime(
            settings, db, await db.run(lambda tx: roots.unlock(tx, settings.secret_keys))
        )
        db.signals.start()
        await runtime.reload()
        loops.start("config", runtime.reload, wait=runtime.until_reload)
        loops.start("stalls", db.end_stalled, wait=every(settings.lease / 4))
        if runtime.s3:
            loops.start("files", runtime.shelf.tidy, wait=every(1), last=runtime.shelf.close)
        yield runtime
    finally:
        await loops.stop()
        await db.close()
