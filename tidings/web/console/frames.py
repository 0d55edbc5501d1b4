"""Email HTML, for a frame in which it can run nothing, load nothing and lead nowhere."""

from fastapi.responses import HTMLResponse

from tidings.web.pages.rendering import HEADERS

# Remote images stay out: loading a tracking pixel would count as the recipient's open.
_POLICY = (
    "sandbox; default-src 'none'; style-src 'unsafe-inline'; img-src data:; "
    "form-action 'none'; base-uri 'none'; frame-ancestors 'self'"
)
# The sandbox opens no windows, so this disarms links, which would count as clicks.
_NO_LINKS = '<base target="_blank">'


def email_frame(html: str) -> HTMLResponse:
    return HTMLResponse(html + _NO_LINKS, headers=HEADERS | {"Content-Security-Policy": _POLICY})
