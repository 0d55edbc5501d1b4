"""The files that one process has fetched from S3, or is fetching. Each is checked as it comes."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple
from uuid import UUID

from tidings.engine.calls import Absent
from tidings.model.files import NOT_UPLOADED, WRONG_BYTES, InBucket, digest_of
from tidings.model.keyring import Keyring
from tidings.model.lanes import SendLane
from tidings.providers.aws.s3 import CONNECTIONS, S3, S3Trouble
from tidings.telemetry.logs import log

_MOST_BYTES = 64 * 2**20
# What an entry is counted as, beside its content. It also bounds their number.
_OVERHEAD = 16 * 2**10
# Seconds for which a file is kept after it was last asked for, and a failure after it came.
_KEPT, _FAILURE_KEPT = 60.0, 5.0
# With fetches under way and none ending for this long, S3 is slow.
_STALL = 1.0
# The fetches that may be under way while S3 is in trouble.
_PROBES = 4
_NO_BUCKET = Absent("TIDINGS_FILES_URL is not set on the worker")


class Parked(NamedTuple):
    # The time to which its timer was put off. Any other means that someone else has had it.
    until: datetime
    files: Sequence[InBucket]


@dataclass(slots=True)
class _Held:
    found: bytes | Absent
    weight: int
    until: float


class Shelf:
    def __init__(self, s3: S3 | None, keyring: Keyring) -> None:
        self._s3, self._keyring = s3, keyring
        # By file, with the one that was asked for longest ago first.
        self._held: dict[str, _Held] = {}
        self._fetches: dict[str, asyncio.Task[bytes | Absent]] = {}
        self._held_bytes = self._coming_bytes = 0
        # Why the latest fetch to end has failed, if it has.
        self._failure: Absent | None = None
        self._progress_at = 0.0
        # By lane: the deliveries that wait for a fetch.
        self.parked: defaultdict[SendLane, dict[UUID, Parked]] = defaultdict(dict)

    @property
    def trouble(self) -> Absent | None:
        slow = self._fetches and time.monotonic() - self._progress_at > _STALL
        return self._failure or (Absent("it is slow to answer") if slow else None)

    @property
    def busy(self) -> bool:
        """Whether S3 is answering, and has enough to do."""
        enough = len(self._fetches) >= 4 * CONNECTIONS or self._coming_bytes > _MOST_BYTES // 2
        return enough and not self.trouble

    def look(self, file: InBucket) -> bytes | Absent | None:
        if self._s3 is None:
            return _NO_BUCKET
        if (held := self._held.get(file.id)) and isinstance(held.found, bytes):
            held.until = time.monotonic() + _KEPT
            self._held[file.id] = self._held.pop(file.id)
        elif held and not (isinstance(held.found, Absent) and held.found.for_good):
            # Its trouble may be over.
            self._fetch(self._s3, file)
        if held:
            return held.found
        self._fetch(self._s3, file)
        return self.trouble

    def park(self, lane: SendLane, id: UUID, until: datetime, files: Sequence[InBucket]) -> None:
        self.parked[lane][id] = Parked(until, files)

    def settled(self, files: Sequence[InBucket]) -> bool:
        """Whether a take would do more with these than wait for them again."""
        return bool(self.trouble) or all(file.id in self._held for file in files)

    async def check(self, files: Sequence[InBucket], patience: float) -> dict[str, Absent | None]:
        """Fetch them afresh. For those that S3 has answered for in time: any fault, by id."""
        if (s3 := self._s3) is None:
            return {}
        found: dict[str, Absent | None] = {}
        rest, deadline = list(files), time.monotonic() + patience
        waiting: dict[asyncio.Task[bytes | Absent], str] = {}
        while (rest or waiting) and (left := deadline - time.monotonic()) > 0:
            while rest and len(waiting) < CONNECTIONS and (task := self._fetch(s3, rest[-1])):
                waiting[task] = rest.pop().id
            if not waiting:
                break
            done, _ = await asyncio.wait(waiting, timeout=left, return_when="FIRST_COMPLETED")
            for task in done:
                id, result = waiting.pop(task), task.result()
                if isinstance(result, bytes):
                    found[id] = None
                elif result.for_good:
                    found[id] = result
                else:
                    rest = []
        return found

    async def tidy(self) -> None:
        now = time.monotonic()
        for id in [id for id, held in self._held.items() if held.until < now]:
            self._forget(id)

    async def close(self) -> None:
        for task in (tasks := list(self._fetches.values())):
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        if self._s3:
            await self._s3.close()

    def _fetch(self, s3: S3, file: InBucket) -> asyncio.Task[bytes | Absent] | None:
        """None if there is no room for another now."""
        if file.id not in self._fetches:
            weight = file.size + _OVERHEAD
            probing = self.trouble and len(self._fetches) >= _PROBES
            if probing or self._coming_bytes + weight > _MOST_BYTES:
                return None
            if not self._fetches:
                self._progress_at = time.monotonic()
            self._coming_bytes += weight
            self._fetches[file.id] = asyncio.create_task(self._bring(s3, file, weight))
            while self._held and self._held_bytes + self._coming_bytes > _MOST_BYTES:
                self._forget(next(iter(self._held)))
        return self._fetches[file.id]

    async def _bring(self, s3: S3, file: InBucket, weight: int) -> bytes | Absent:
        try:
            found = await self._checked(file, await s3.get(file.location, file.size))
            self._failure = None
        except S3Trouble as error:
            if self._failure is None:
                log.warning("could not fetch a file from S3", file=file.id, cause=str(error))
            found = self._failure = Absent(str(error))
        finally:
            del self._fetches[file.id]
            self._coming_bytes -= weight
        self._progress_at = now = time.monotonic()
        self._forget(file.id)
        self._held[file.id] = held = (
            _Held(found, weight, now + _KEPT)
            if isinstance(found, bytes)
            else _Held(found, _OVERHEAD, now + _FAILURE_KEPT)
        )
        self._held_bytes += held.weight
        return found

    async def _checked(self, file: InBucket, content: bytes | None) -> bytes | Absent:
        """A store may ignore checksums, or let an object be replaced."""
        if content is None:
            return Absent(NOT_UPLOADED, for_good=True)
        digest = await asyncio.to_thread(digest_of, self._keyring, content)
        right = len(content) == file.size and digest.hex() == file.digest
        return content if right else Absent(WRONG_BYTES, for_good=True)

    def _forget(self, id: str) -> None:
        if held := self._held.pop(id, None):
            self._held_bytes -= held.weight
