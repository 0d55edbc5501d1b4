"""Short links. They only ever lead to the URL that was stored with the message."""

from fastapi import Request, Response
from fastapi.responses import RedirectResponse

from tidings.model.errors import NotFound
from tidings.tracking import engagement, robots
from tidings.web.pages import error_page
from tidings.web.pages.language import words_for
from tidings.web.pages.routing import page_router
from tidings.web.routing import Live

router = page_router()

_HEADERS = {
    "Cache-Control": "no-store",
    "Referrer-Policy": "no-referrer",
    "X-Robots-Tag": "noindex",
}


@router.api_route("/l/{code}", methods=["GET", "HEAD"])
async def follow_link(code: str, request: Request, runtime: Live) -> Response:
    clicked = request.method == "GET" and not robots.is_robot(request.headers)
    try:
        url = await engagement.follow(runtime, code, clicked=clicked)
    except NotFound:
        words = words_for(request)
        return error_page(
            request, 404, words["broken_link_title"], words["unknown_link_text"], words=words
        )
    return RedirectResponse(url, 302, _HEADERS)
