"""Routes that people open in a browser, whose failures are pages too."""

from collections.abc import Callable, Coroutine
from typing import Any

from fastapi import APIRouter, Request, Response
from fastapi.routing import APIRoute

from tidings.model.errors import ServiceUnavailable
from tidings.web.pages.rendering import error_page


class _PageRoute(APIRoute):
    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def kindly(request: Request) -> Response:
            try:
                return await handle(request)
            except ServiceUnavailable:
                advice = "The trouble is on our side. Please reload this page in a minute."
                response = error_page(request, 503, "That did not go through", advice)
                response.headers["Retry-After"] = "30"
                return response

        return kindly


def page_router() -> APIRouter:
    return APIRouter(include_in_schema=False, route_class=_PageRoute)


def broken_link(request: Request) -> Response:
    advice = (
        "Part of it may have been cut off. Open the message again and follow its link, "
        "or copy the whole address into your browser."
    )
    return error_page(request, 404, "This link does not work", advice)
