"""The way in, by the public URL, and the way out: the bucket, the proxy and the authority."""

import asyncio
from collections.abc import Mapping
from uuid import uuid4

from tidings.doctor.findings import PATIENCE, Check, fault, ok, warning
from tidings.model import addresses
from tidings.model.environment import is_set
from tidings.model.errors import ServiceUnavailable
from tidings.model.settings import Settings
from tidings.providers.aws.identity import Identity
from tidings.providers.aws.s3 import S3, S3Trouble
from tidings.providers.transport.guard import parse_url
from tidings.providers.transport.http_pool import HttpPool
from tidings.providers.transport.proxy import PROXY_URL, Proxy, ProxyFailed
from tidings.providers.transport.replies import Reply
from tidings.providers.transport.requests import Request
from tidings.providers.transport.tls import private_authorities
from tidings.providers.transport.tunnels import SocketStream

# A path that must be public and needs no key. With no valid token, it records no open.
_PROBE = "/opened/doctor.gif"
_USUAL_PROXIES = ("HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy")


async def public_url(settings: Settings) -> Check:
    url = addresses.shown(settings.public_url)
    if not is_set("TIDINGS_PUBLIC_URL", settings.environ):
        yield warning(
            f"It is not set, so links in messages lead to {url}.",
            "Set TIDINGS_PUBLIC_URL to where recipients and providers reach the api role.",
        )
        return
    if not url.startswith("https:"):
        yield warning(
            "It is not https, so mail apps offer no one-click unsubscribing.",
            "Serve it over TLS, and write https:// in TIDINGS_PUBLIC_URL.",
        )
    pool = HttpPool(1)
    try:
        deadline = asyncio.get_running_loop().time() + PATIENCE / 2
        reply = await pool.exchange(
            Request("GET", str(parse_url(settings.public_url + _PROBE)), {}, b""), deadline
        )
    finally:
        await pool.close()
    if not isinstance(reply, Reply) or reply.status in (502, 503, 504):
        # It may not have started yet, or be reachable only from outside.
        said = f"it answers {reply.status}" if isinstance(reply, Reply) else reply.detail
        yield warning(
            f"Tidings does not answer at {url}: {said}.",
            "Start the api role, and check the name's DNS, its certificate and your ingress.",
        )
    elif reply.ok and reply.header("content-type") == "image/gif":
        yield ok(f"Tidings answers at {url}.")
    else:
        yield fault(
            f"{url}{_PROBE} answers {reply.status}, and not as Tidings does.",
            "Correct TIDINGS_PUBLIC_URL, or have your ingress pass that path to the api role with "
            "no redirect or login.",
        )


async def bucket(settings: Settings) -> Check:
    """Asks for a file that is not there. Only with the right keys does S3 admit that."""
    if not (found := settings.bucket):
        return
    s3 = S3(found, Identity(settings.environ, found.region))
    try:
        await s3.get(f"{found.url}/{uuid4()}", 0)
    except S3Trouble as trouble:
        raise ServiceUnavailable(f"Cannot read {found.url}: {trouble}") from None
    finally:
        await s3.close()
    yield ok(f"{found.url} can be read.")


async def proxy(environ: Mapping[str, str]) -> Check:
    if found := Proxy.from_env(environ):
        try:
            await (await found.reach(SocketStream.dial)).aclose()
        except ProxyFailed:
            yield fault("It cannot be reached.", f"Start it, or correct {PROXY_URL}.")
        else:
            yield ok(f"It takes connections at {found.url.netloc.decode()}.")
    elif usual := next(filter(environ.get, _USUAL_PROXIES), None):
        yield warning(
            f"{usual} is set, but providers, webhooks, callbacks and sources are called directly.",
            f"If they should go through the proxy, set {PROXY_URL}.",
        )


async def authority() -> Check:
    if count := private_authorities().count("BEGIN"):
        yield ok(f"Certificates that are trusted beside the public ones: {count}.")
