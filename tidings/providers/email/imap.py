"""Reading a mailbox from where the last reading ended. Its flags are neither used nor set."""

import asyncio
import socket
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, Generic, TypeVar

from imapclient import IMAPClient
from imapclient.exceptions import IMAPClientReadOnlyError, LoginError

from tidings.model.bounce_mail import Place
from tidings.model.ids import digest
from tidings.providers.details import clean
from tidings.providers.email.bounce_spec import Folder
from tidings.providers.transport.tls import tls_context

T = TypeVar("T")

# A larger message is not parsed. Only the start of any is fetched: a report comes first, and
# the rest is the mail that it returns.
LARGEST, START = 16 * 2**20, 256 * 2**10
_BATCH = 200
# So many readings in a row may fail at one message. Then it is passed over.
_TRIES = 5
# A server lists what it has found in one line, whose length is limited.
_SEARCHED = 50_000


@dataclass(slots=True)
class Reading(Generic[T]):
    place: Place
    taken: list[T] = field(default_factory=list)
    foreign: int = 0
    too_large: int = 0
    unreadable: int = 0
    more: bool = False
    trouble: str | None = None


async def read(
    folder: Folder, place: Place, take: Callable[[bytes], T | None], seconds: float
) -> Reading[T]:
    """`take` gives None for mail that is not ours. What it takes, the next reading deletes."""
    return await _visit(folder, _Session(folder, place, take, seconds), seconds)


async def trouble_opening(folder: Folder, seconds: float) -> str | None:
    """Logs in and opens the folder, but reads and changes nothing."""
    session = _Session[None](folder, Place(), lambda _: None, seconds)
    return (await _visit(folder, session, seconds, only_look=True)).trouble


async def _visit(
    folder: Folder, session: "_Session[T]", seconds: float, *, only_look: bool = False
) -> Reading[T]:
    try:
        async with asyncio.timeout(seconds):
            await asyncio.to_thread(session.run, only_look=only_look)
    except Exception as error:
        session.reading.trouble = _in_words(folder, error)
    finally:
        session.hang_up()
    # After a timeout the thread may still add to its own. It moves the place last.
    place = session.reading.place
    return replace(session.reading, place=place, taken=list(session.reading.taken))


def _in_words(folder: Folder, error: Exception) -> str:
    server, cause = folder.server, "timed out" if isinstance(error, TimeoutError) else str(error)
    if isinstance(error, LoginError):
        # Not its words: a server may quote the command, with the password escaped.
        return f"{server.host} refused the login. Check the user and the password."
    if isinstance(error, IMAPClientReadOnlyError):
        return f"{server.host} gives the folder read-only. Let this user delete mail in it."
    if "STARTTLS" in cause:
        cause += ". To read unencrypted, add ?tls=off to the mailbox."
    return clean(f"{server.host}: {cause or type(error).__name__}", [server.password])


class _Session(Generic[T]):
    """The library blocks, so this runs on a thread."""

    def __init__(
        self, folder: Folder, place: Place, take: Callable[[bytes], T | None], seconds: float
    ) -> None:
        self.reading = Reading[T](place)
        self._folder, self._take = folder, take
        self._patience, self._enough_at = seconds / 2, time.monotonic() + seconds / 3
        self._client: Any = None
        self._over = False

    def hang_up(self) -> None:
        """Ends whatever the thread waits for."""
        self._over = True
        if self._client:
            with suppress(OSError):
                socket.socket.shutdown(self._client.socket(), socket.SHUT_RDWR)

    def run(self, *, only_look: bool) -> None:
        server = self._folder.server
        tls = None if server.tls == "off" else tls_context()
        self._client = client = IMAPClient(
            server.host,
            server.port,
            ssl=server.tls == "implicit",
            ssl_context=tls,
            timeout=self._patience,
        )
        with client:
            if self._over:
                return
            if server.tls == "starttls":
                client.starttls(tls)
            # LOGIN takes only ASCII, and the library does not quote its user.
            simple = (server.user + server.password).isascii() and " " not in server.user
            (client.login if simple else client.plain_login)(server.user, server.password)
            count = self._open()
            if only_look:
                return
            self._delete_spent()
            for uid in self._next(count):
                self._read(uid)
                if time.monotonic() > self._enough_at:
                    break

    def _open(self) -> int:
        server, name = self._folder.server, self._folder.name
        about = self._client.select_folder(name)
        # A message's number means something only in this folder, and while it has this validity.
        key = digest(server.host, server.port, server.user, name, about[b"UIDVALIDITY"])
        if key != self.reading.place.folder:
            self.reading.place = Place(key)
        return int(about[b"EXISTS"])

    def _delete_spent(self) -> None:
        client, place = self._client, self.reading.place
        if place.spent:
            # A server that refuses keeps the mail, which holds nothing up.
            self.reading.place = replace(place, spent=())
            client.delete_messages(place.spent, silent=True)
            # A plain EXPUNGE would also remove what somebody else has marked.
            if client.has_capability("UIDPLUS"):
                client.uid_expunge(place.spent)

    def _next(self, count: int) -> list[int]:
        last, uids = self.reading.place.last, []
        for upto in range(_SEARCHED, count + _SEARCHED, _SEARCHED):
            among = f"1:{upto}" if upto < count else "ALL"
            # With nothing new, `N:*` still finds the latest message.
            if uids := [n for n in self._client.search(f"{among} UID {last + 1}:*") if n > last]:
                break
        self.reading.more = bool(uids)
        return sorted(uids)[:_BATCH]

    def _read(self, uid: int) -> None:
        reading, place = self.reading, self.reading.place
        spent = place.spent
        if place.failures >= _TRIES:
            reading.unreadable += 1
        elif (mail := self._fetch(uid)) is None:
            reading.too_large += 1
        elif (taken := self._take(mail)) is None:
            reading.foreign += 1
        else:
            reading.taken.append(taken)
            spent = (*spent, uid)
        reading.place = Place(place.folder, uid, spent)

    def _fetch(self, uid: int) -> bytes | None:
        """None if it is too large. Even its size is asked for here, since that too can fail."""
        place = self.reading.place
        self.reading.place = replace(place, failures=place.failures + 1)
        found = self._client.fetch([uid], ["RFC822.SIZE", f"BODY.PEEK[]<0.{START}>"]).get(uid, {})
        if found.get(b"RFC822.SIZE", 0) > LARGEST:
            return None
        # Nothing comes for one that has been deleted meanwhile.
        return found.get(b"BODY[]<0>") or found.get(b"BODY[]") or b""
