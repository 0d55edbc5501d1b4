"""The packaged static files, served from memory."""

import gzip
from dataclasses import dataclass
from functools import cache
from hashlib import blake2b
from pathlib import Path

from fastapi import APIRouter, Request, Response

from tidings.model.errors import NotFound

router = APIRouter(include_in_schema=False)

_FOLDER = Path(__file__).with_name("static")
_TYPES = {".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}


@dataclass(frozen=True, slots=True)
class _Asset:
    media_type: str
    body: bytes
    packed: bytes
    version: str


@cache
def _assets() -> dict[str, _Asset]:
    return {
        path.relative_to(_FOLDER).as_posix(): _Asset(
            _TYPES[path.suffix], body, gzip.compress(body), blake2b(body, digest_size=6).hexdigest()
        )
        for path in _FOLDER.rglob("*")
        if path.suffix in _TYPES
        for body in [path.read_bytes()]
    }


def url(root: str, name: str) -> str:
    """It changes with the file, so browsers may keep it for ever."""
    return f"{root}/static/{name}?v={_assets()[name].version}"


@router.api_route("/static/{name:path}", methods=["GET", "HEAD"])
async def get_static(name: str, request: Request) -> Response:
    if not (asset := _assets().get(name)):
        raise NotFound("There is no such file.")
    pinned = request.query_params.get("v") == asset.version
    headers = {
        "Cache-Control": "max-age=31536000, immutable" if pinned else "max-age=300",
        "ETag": f'W/"{asset.version}"',
        "Vary": "Accept-Encoding",
        "X-Content-Type-Options": "nosniff",
        # Other sites load the inbox element from here.
        "Access-Control-Allow-Origin": "*",
        "Cross-Origin-Resource-Policy": "cross-origin",
    }
    if asset.version in request.headers.get("if-none-match", ""):
        return Response(None, 304, headers)
    if "gzip" in request.headers.get("accept-encoding", ""):
        return Response(asset.packed, 200, headers | {"Content-Encoding": "gzip"}, asset.media_type)
    return Response(asset.body, 200, headers, asset.media_type)
