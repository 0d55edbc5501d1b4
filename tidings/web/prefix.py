"""Serving under the path of `TIDINGS_PUBLIC_URL`, whether or not the proxy strips it."""

from urllib.parse import unquote, unquote_to_bytes, urlsplit

from starlette.types import ASGIApp, Receive, Scope, Send


def without_prefix(public_url: str, app: ASGIApp) -> ASGIApp:
    written = urlsplit(public_url).path
    if not written:
        return app
    # By segment, since a proxy may escape them in its own way.
    prefix = [unquote_to_bytes(each) for each in written.split("/")]

    async def front(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http":
            segments = scope["raw_path"].split(b"/")
            if [unquote_to_bytes(each) for each in segments[: len(prefix)]] == prefix:
                rest = b"/" + b"/".join(segments[len(prefix) :])
                scope = {**scope, "raw_path": rest, "path": unquote(rest)}
        await app(scope, receive, send)

    return front
