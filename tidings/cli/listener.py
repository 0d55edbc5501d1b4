"""A process's HTTP port: uvicorn, started and stopped in turn with the other services."""

import socket
from typing import Any

import uvicorn

from tidings.model.errors import TidingsError

# Requests in flight get this long to finish.
_GRACE = 3


class Listener:
    def __init__(self, host: str, port: int) -> None:
        self._host, self.port = host, port

    def bind(self) -> socket.socket:
        family = socket.AF_INET6 if ":" in self._host else socket.AF_INET
        try:
            self._socket = socket.create_server(
                (self._host, self.port), family=family, backlog=4096
            )
        except (OSError, OverflowError) as error:
            cause = getattr(error, "strerror", None) or str(error)
            raise TidingsError(
                f"Cannot listen on {self._host}:{self.port}: {cause.partition(' (')[0]}. "
                "Choose another with --host or --port."
            ) from None
        # Connections inherit this. Without it, an answer's body waits 40 ms behind its headers.
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.port = self._socket.getsockname()[1]
        return self._socket

    async def start(self, app: Any) -> None:
        config = uvicorn.Config(
            app,
            http="httptools",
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

    async def stop(self) -> None:
        await self._server.shutdown([self._socket])
