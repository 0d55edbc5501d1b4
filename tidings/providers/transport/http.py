"""The base of every adapter that speaks HTTP."""

import asyncio
from base64 import b64encode
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, TypeVar

import httpx
from pydantic import AfterValidator, SecretStr

from tidings.model.outcomes import Reach, Refused, Throttled, Unavailable, Unknown
from tidings.providers.base import Provider, ProviderSpec
from tidings.providers.details import clean, secrets_of
from tidings.providers.transport.guard import Network, Networks, host_of, parse_url, tenant_refusal
from tidings.providers.transport.replies import Failure, Reply
from tidings.providers.transport.requests import Request, build_request

if TYPE_CHECKING:
    from tidings.providers.transport.http_pool import HttpPool


def _base_url(text: str) -> str:
    return str(parse_url(text)).rstrip("/")


def _secret_url(secret: SecretStr) -> SecretStr:
    return SecretStr(str(parse_url(secret.get_secret_value())))


def _token(secret: SecretStr) -> SecretStr:
    # A secret read from a file often ends in a newline.
    text = secret.get_secret_value().strip()
    if not (text and text.isascii() and text.isprintable()):
        raise ValueError("this must be one line of ASCII text, and not empty")
    return SecretStr(text)


# Field types: a URL that is itself a secret, and a key that can stand in a header.
SecretUrl = Annotated[SecretStr, AfterValidator(_secret_url)]
Token = Annotated[SecretStr, AfterValidator(_token)]


class HttpSpec(ProviderSpec):
    base_url: Annotated[str, AfterValidator(_base_url)] | None = None
    # The private networks in which a recipient's or a tenant's host may lie.
    allow_networks: Networks = ()


HttpSpecT = TypeVar("HttpSpecT", bound=HttpSpec)


def basic_auth(user: str, password: str) -> str:
    return "Basic " + b64encode(f"{user}:{password}".encode()).decode()


def leaves_doubt(status: int) -> bool:
    """Of a server's own errors, only 503 says that the request was not taken up."""
    return status >= 500 and status != 503


def throttle_reach(recipients_url: bool) -> Reach:
    """Many people's URLs share a host, and a service limits each on its own."""
    return Reach.ADDRESS if recipients_url else Reach.PROVIDER


class HttpProvider(Provider[HttpSpecT]):
    default_base_url: ClassVar[str] = ""
    # HTTP/2 only; without TLS, by prior knowledge.
    http2: ClassVar[bool] = False

    @property
    def base_url(self) -> str:
        return self.spec.base_url or self.default_base_url

    @classmethod
    def tenant_hosts(cls, spec: HttpSpecT) -> Iterable[tuple[str, str]]:
        if "base_url" in spec.per_tenant and spec.base_url:
            yield "base_url", host_of(spec.base_url)

    def guard(self) -> Sequence[Network] | None:
        """Where recipients choose the URL: the private networks it may reach. Else None."""
        return None

    def deadline(self) -> float:
        """When an attempt that starts now must end. Pass it on if the attempt has several calls."""
        return asyncio.get_running_loop().time() + self.spec.timeout.total_seconds()

    async def call(
        self,
        method: str,
        url: str,
        *,
        headers: Mapping[str, str] | None = None,
        local: bool = False,
        deadline: float | None = None,
        **parts: Any,
    ) -> Reply | Failure:
        """Make one request, to a full URL or to a path under `base_url`. It never raises.

        `parts` are those of `build_request`. `local` marks failures as concerning this destination
        only.
        """
        url = self.base_url + url if url.startswith("/") else url
        try:
            parse_url(url)
        except ValueError as error:
            return Refused(f"the address is not a URL: {error}", bad_address=True)
        fields = {}
        for name, value in (headers or {}).items():
            if not (value.isascii() and value.isprintable()):
                return Refused(f"the {name} header would hold characters that HTTP forbids")
            fields[name.lower()] = value
        try:
            request = build_request(method, url, fields, **parts)
        except (ValueError, httpx.InvalidURL):
            return Refused("the message holds text that cannot be encoded")
        return await self.exchange(request, deadline or self.deadline(), local=local)

    async def exchange(
        self, request: Request, deadline: float, *, local: bool = False
    ) -> Reply | Failure:
        """Send a finished request. One to a host that a tenant chose passes the guard."""
        if (key := self._tenant_key_for(request.url)) is None:
            return await self._pool.exchange(request, deadline, local=local)
        reply = await self._tenant_pool.exchange(request, deadline, local=local)
        # Only the guard makes a pool refuse.
        return tenant_refusal(key, clean(request.host)) if isinstance(reply, Refused) else reply

    def clean(self, text: object) -> str:
        """A provider's words, fit for a delivery's `detail`."""
        return clean(text, self._secrets)

    def describe(self, reply: Reply, said: object = None) -> str:
        """The status, with what the provider said (by default, the start of the body)."""
        flaw = f" ({reply.flaw})" if reply.flaw else ""
        return self.clean(f"HTTP {reply.status}{flaw}: {said or reply.text}").removesuffix(":")

    def by_status(
        self, reply: Reply, said: object = None, *, local: bool = False
    ) -> Failure | Throttled:
        """The usual meaning of a reply that the adapter has no rule of its own for."""
        detail = self.describe(reply, said)
        match reply.status:
            case _ if reply.ok:
                return Unknown(f"the answer makes no sense: {detail}", local=local)
            case status if leaves_doubt(status):
                return Unknown(detail, local=local)
            case 429:
                return Throttled(detail, reply.retry_after, reach=throttle_reach(local))
            case 400 | 413 | 422:
                return Refused(detail)
            case 301 | 302 | 307 | 308 | 401 | 402 | 403 | 404 | 405:
                return Unavailable(detail, account=not local, local=local)
        return Unavailable(detail, local=local, retry_after=reply.retry_after)

    async def close(self) -> None:
        await self._pool.close()
        await self._tenant_pool.close()

    def _tenant_key_for(self, url: str) -> str | None:
        if not (keys := self._tenant_keys_by_host):
            return None
        host = host_of(url)
        # Once a tenant has named a host, only the config's own escapes the guard.
        if host not in keys and self.base_url and host == host_of(self.base_url):
            return None
        return keys.get(host) or next(iter(keys.values()))

    @cached_property
    def _pool(self) -> "HttpPool":
        return self._new_pool(self.guard())

    @cached_property
    def _tenant_pool(self) -> "HttpPool":
        return self._new_pool(self.spec.allow_networks)

    def _new_pool(self, guard: Sequence[Network] | None) -> "HttpPool":
        # Checking a config needs the adapters, but not the quarter of a second that this takes.
        from tidings.providers.transport.http_pool import HttpPool

        return HttpPool(self.spec.concurrency, http2=self.http2, guard=guard)

    @cached_property
    def _tenant_keys_by_host(self) -> dict[str, str]:
        return {host: key for key, host in self.tenant_hosts(self.spec)}

    @cached_property
    def _secrets(self) -> list[str]:
        return secrets_of(self.spec)
