"""A process's HTTP port: uvicorn, started and stopped in turn with the other services."""

import asyncio
import resource
import socket
from contextlib import suppress
from functools import partial
from typing import Any

import uvicorn

from tidings.model.errors import TidingsError
from tidings.scheduler.loops import Loops, every
from tidings.web.connections import Connection, answering_when_stopped, close_overdue

# Requests in flight get this long to finish, and then this long to say that they did not.
_GRACE, _LAST_WORDS = 3, 3
_LOOK_EVERY = 1.0
_MOST_FILES = 2**16


def _most_connections() -> int:
    """A quarter of the process's files is left for the database, the broker and providers."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    # Shells start with a soft limit of 1,024 or less, for the sake of programs that use select().
    wanted = _MOST_FILES if hard == resource.RLIM_INFINITY else min(hard, _MOST_FILES)
    if 0 <= soft < wanted:
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
            soft = wanted
    return (soft if soft > 0 else _MOST_FILES) * 3 // 4


def bind(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listening = socket.create_server((host, port), family=family, backlog=4096)
    except (OSError, OverflowError) as error:
        cause = getattr(error, "strerror", None) or str(error)
        raise TidingsError(
            f"Cannot listen on {host}:{port}: {cause.partition(' (')[0]}. "
            "Choose another with --host or --port."
        ) from None
    # Connections inherit this. Without it, an answer's body waits 40 ms behind its headers.
    listening.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listening


class Listener:
    def __init__(self, listening: socket.socket) -> None:
        self._socket, self.port = listening, listening.getsockname()[1]
        self._loops = Loops()

    async def start(self, app: Any) -> None:
        config = uvicorn.Config(
            answering_when_stopped(app),
            http=partial(Connection, most=_most_connections()),  # type: ignore[arg-type]
            ws="none",
            lifespan="auto",
            interface="asgi3",
            # An access log would hold the tokens in links.
            access_log=False,
            log_config=None,
            server_header=False,
            proxy_headers=False,
            backlog=4096,
            # Longer than a load balancer's idle timeout, so that it is the one to close.
            timeout_keep_alive=75,
            timeout_graceful_shutdown=_GRACE,
        )
        config.load()
        self._server = uvicorn.Server(config)
        self._server.lifespan = config.lifespan_class(config)
        await self._server.startup([self._socket])
        self._loops.start("connections", self._close_overdue, wait=every(_LOOK_EVERY))

    async def stop(self) -> None:
        await self._server.shutdown([self._socket])
        # Those that outlasted the grace are cancelled, and still need the database to say so.
        if cancelled := self._server.server_state.tasks:
            await asyncio.wait(cancelled, timeout=_LAST_WORDS)
        await self._loops.stop()

    async def _close_overdue(self) -> None:
        close_overdue(self._server.server_state.connections)
