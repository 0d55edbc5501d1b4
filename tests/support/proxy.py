"""An outbound proxy that records what it is asked. Every tunnel leads to 127.0.0.1."""

import asyncio
from contextlib import asynccontextmanager, suppress

OPENED = b"HTTP/1.0 200 Connection established\r\nVia: test\r\n\r\n"


async def _copy(reader, writer):
    with suppress(ConnectionError):
        while data := await reader.read(65536):
            writer.write(data)
    writer.close()


@asynccontextmanager
async def proxying(monkeypatch, answer=OPENED, login=""):
    """Sets `TIDINGS_PROXY_URL`, and gives the list of requests, each as its lines."""
    asked = []

    async def serve(reader, writer):
        with suppress(asyncio.IncompleteReadError, ConnectionError):
            asked.append((await reader.readuntil(b"\r\n\r\n")).decode().splitlines())
            writer.write(answer)
            if answer == OPENED:
                port = int(asked[-1][0].split()[1].rpartition(":")[2])
                from_host, to_host = await asyncio.open_connection("127.0.0.1", port)
                await asyncio.gather(_copy(reader, to_host), _copy(from_host, writer))
        writer.close()

    async with await asyncio.start_server(serve, "127.0.0.1", 0) as server:
        port = server.sockets[0].getsockname()[1]
        monkeypatch.setenv("TIDINGS_PROXY_URL", f"http://{login}127.0.0.1:{port}")
        yield asked
