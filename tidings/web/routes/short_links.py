"""Short links. They only ever lead to the URL that was stored with the message."""

from fastapi import APIRouter, Request
from fastapi.responses import RedirectResponse

from tidings.tracking import short_links
from tidings.web.routing import Live

router = APIRouter(include_in_schema=False)

_HEADERS = {
    "Cache-Control": "no-store",
    "Referrer-Policy": "no-referrer",
    "X-Robots-Tag": "noindex",
}


@router.api_route("/l/{code}", methods=["GET", "HEAD"])
async def follow_link(code: str, request: Request, runtime: Live) -> RedirectResponse:
    url = await short_links.follow(runtime.db, code, clicked=request.method == "GET")
    return RedirectResponse(url, 302, _HEADERS)
