"""The connections kept open to an SMTP server."""

import asyncio
import re
import socket
import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import cast

from aiosmtplib import SMTP, SMTPHeloError, SMTPResponseException

from tidings.providers.email.smtp_url import Server
from tidings.providers.transport.guard import Network, connect
from tidings.providers.transport.tls import tls_context

FULL_NAME = r"([A-Za-z0-9][A-Za-z0-9-]{0,62}\.)+[A-Za-z][A-Za-z0-9-]{1,62}"
_MESSAGES_PER_CONNECTION = 100
_IDLE_SECONDS = 30
_LIMIT_SECONDS = 5


@dataclass(slots=True)
class Connection:
    smtp: SMTP
    messages: int = 0
    idle_since: float = 0


class SmtpPool:
    """A server that answers 421 to one more connection sets the pool's limit for a while."""

    def __init__(
        self, server: Server, helo: str | None, guard: Sequence[Network] | None = None
    ) -> None:
        self._server, self._helo, self._guard = server, helo, guard
        self._sweep: asyncio.TimerHandle | None = None
        self._idle: list[Connection] = []
        # Idle, in use, and being opened.
        self._count = 0
        self._limit, self._limited_at = 0, float("-inf")
        self._freed = asyncio.Event()

    @property
    def limit(self) -> int | None:
        """It doubles as time passes, to find out whether the server has room again."""
        doublings = (time.monotonic() - self._limited_at) / _LIMIT_SECONDS
        return self._limit << int(doublings) if doublings < 14 else None

    async def acquire(self) -> Connection:
        """The caller sets the deadline. The server may have dropped a reused one unnoticed."""
        while True:
            if connection := self._reuse():
                return connection
            if (limit := self.limit) and self._count >= limit:
                self._freed.clear()
                await self._freed.wait()
                continue
            self._count += 1
            try:
                return await self._open()
            except BaseException as error:
                self._forget()
                crowded = isinstance(error, SMTPResponseException) and error.code == 421
                if not (crowded and self._count):
                    raise
                self._limit, self._limited_at = self._count, time.monotonic()

    def release(self, connection: Connection) -> None:
        connection.messages += 1
        connection.idle_since = time.monotonic()
        if connection.messages < _MESSAGES_PER_CONNECTION:
            self._idle.append(connection)
            self._sweep_later()
            self._freed.set()
        else:
            self.quit(connection)

    def quit(self, connection: Connection) -> None:
        # A courtesy, not worth waiting for an answer to.
        if connection.smtp.protocol and connection.smtp.is_connected:
            connection.smtp.protocol.write(b"QUIT\r\n")
        transport = cast(asyncio.WriteTransport | None, connection.smtp.transport)
        if transport and not transport.is_closing() and transport.get_write_buffer_size():
            # Closing would wait for ever on a server that has stopped reading.
            transport.abort()
        connection.smtp.close()
        self._forget()

    def abort(self, connection: Connection) -> None:
        _abort(connection.smtp)
        self._forget()

    def close(self) -> None:
        if self._sweep:
            self._sweep.cancel()
            self._sweep = None
        while self._idle:
            self.quit(self._idle.pop())

    def _sweep_later(self) -> None:
        # A worker holds a pool for each tenant, and most of them are rarely used.
        if self._idle and self._sweep is None:
            self._sweep = asyncio.get_running_loop().call_later(_IDLE_SECONDS, self._quit_idle)

    def _quit_idle(self) -> None:
        self._sweep = None
        while self._idle and time.monotonic() - self._idle[0].idle_since >= _IDLE_SECONDS:
            self.quit(self._idle.pop(0))
        self._sweep_later()

    def _forget(self) -> None:
        self._count -= 1
        self._freed.set()

    def _reuse(self) -> Connection | None:
        while self._idle:
            connection = self._idle.pop()
            recent = time.monotonic() - connection.idle_since < _IDLE_SECONDS
            if recent and connection.smtp.is_connected:
                return connection
            self.quit(connection)
        return None

    async def _open(self) -> Connection:
        """Connect, greet, secure and log in."""
        server, guard = self._server, self._guard
        sock = None if guard is None else await connect(server.host, server.port, guard)
        smtp = SMTP(
            hostname=server.host,
            port=None if sock else server.port,
            sock=sock,
            use_tls=server.tls == "implicit",
            start_tls=False,
            tls_context=None if server.tls == "off" else tls_context(),
            # Left unset, the library would ask DNS for it.
            local_hostname="localhost",
            timeout=None,
        )
        try:
            await smtp.connect()
            own_address = smtp.get_transport_info("sockname")[0]
            smtp.local_hostname = self._helo or greeting(socket.gethostname(), own_address)
            if server.tls == "starttls":
                # It fails where the server offers none, so no password goes in the clear.
                await smtp.starttls()
            if server.user:
                await smtp.login(server.user, server.password)
            if smtp.is_ehlo_or_helo_needed:
                try:
                    await smtp.ehlo()
                except SMTPHeloError as error:
                    if error.code < 500 or not smtp.is_connected:
                        raise
                    await smtp.helo()
        except BaseException:
            _abort(smtp)
            if sock:
                sock.close()
            raise
        return Connection(smtp)


def greeting(host_name: str, own_address: str) -> str:
    """RFC 5321 wants a full name, or else the connection's address in brackets."""
    if re.fullmatch(FULL_NAME, host_name) and not host_name.endswith((".local", ".localdomain")):
        return host_name
    address = own_address.partition("%")[0]
    return f"[IPv6:{address}]" if ":" in address else f"[{address}]"


def _abort(smtp: SMTP) -> None:
    # Unlike closing, this drops what is still buffered, so nothing goes out after a timeout.
    if abort := getattr(smtp.transport, "abort", None):
        abort()
    smtp.close()
