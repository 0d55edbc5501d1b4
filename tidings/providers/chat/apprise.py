"""Chat by any service that Apprise knows. It blocks, so each provider has its own threads."""

import asyncio
import logging
import os
import re
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import cache, cached_property
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import IO, Any, Literal, Self

import certifi
import structlog
from pydantic import SecretStr, field_validator, model_validator

from tidings.model.delivery import Channel
from tidings.model.fields import OneOrMany
from tidings.model.outcomes import Accepted, Outcome, Refused, Throttled, Unavailable, Unknown
from tidings.providers.base import Message, Provider, ProviderSpec
from tidings.providers.details import clean
from tidings.providers.transport.http import leaves_doubt, throttle_reach
from tidings.providers.transport.tls import private_authorities

try:
    import apprise
except ImportError as error:
    raise ImportError("install the extra: pip install 'tidings[apprise]'") from error

_log = structlog.get_logger(__name__)
# Its log lines quote URLs and payloads. We read them from each result instead.
logging.getLogger("apprise").propagate = False
logging.getLogger("apprise").setLevel(logging.DEBUG)

# Apprise makes its own connections, out of the address guard's sight. So recipients may only
# choose among services whose host is fixed.
Hosted = Literal["chanify", "gchat", "groupme", "ifttt", "join", "pbul", "pover", "prowl", "spush"]
# These act on the machine that runs the worker.
_LOCAL = {"blink1", "dbus", "gio", "glib", "gnome", "kde", "macosx", "qt", "syslog", "windows"}
_STATUS = re.compile(r"\berror=(\d{3})\b")
_NEVER_CONNECTED = re.compile("NewConnectionError|NameResolutionError|ConnectTimeoutError")


def _scheme(url: str) -> str:
    return url.partition("://")[0].lower()


def _service(url: str) -> Any:
    asset = apprise.AppriseAsset(async_mode=False, http_redirects=False, service_timeout=0)
    return apprise.Apprise.instantiate(url, asset=asset)


@cache
def _bundle(private: str) -> IO[str]:
    """Apprise's requests take their authorities only as one file, which lasts as we do."""
    public = os.environ.get("REQUESTS_CA_BUNDLE") or certifi.where()
    file = NamedTemporaryFile("w", encoding="utf-8", suffix=".pem")  # noqa: SIM115
    file.write(f"{Path(public).read_text('utf-8')}\n{private}")
    file.flush()
    return file


class AppriseSpec(ProviderSpec):
    # The one place to send to; or else the schemes that recipients' own URLs may have.
    url: SecretStr | None = None
    schemes: OneOrMany[Hosted] = ()

    @field_validator("url")
    @classmethod
    def _usable(cls, secret: SecretStr | None) -> SecretStr | None:
        if secret is None:
            return None
        url = secret.get_secret_value().strip()
        if _scheme(url) in _LOCAL:
            raise ValueError(f"{_scheme(url)}:// would notify the worker's own machine")
        if _service(url) is None:
            raise ValueError("Apprise cannot read this URL; give one, such as pover://USER@TOKEN")
        return SecretStr(url)

    @model_validator(mode="after")
    def _one_way(self) -> Self:
        if bool(self.url) == bool(self.schemes):
            raise ValueError("give either url, or the schemes that recipients may use")
        return self


class Apprise(Provider[AppriseSpec]):
    spec_type = AppriseSpec
    channel = Channel.CHAT

    @classmethod
    def fixed_address(cls, spec: Mapping[str, Any]) -> str | None:
        return "apprise" if spec.get("url") else None

    def destination(self, address: str) -> str | None:
        return _scheme(address) if _scheme(address) in self.spec.schemes else None

    async def send(self, message: Message) -> Outcome:
        url = self.spec.url.get_secret_value() if self.spec.url else message.address.strip()
        local = self.spec.url is None
        # Options in the query can name other hosts, and files to read.
        if local and (_scheme(url) not in self.spec.schemes or re.search(r"[?;\s]", url)):
            allowed = ", ".join(self.spec.schemes)
            return Refused(f"give one URL without options, of: {allowed}", bad_address=True)
        job = self._threads.submit(self._notify, url, message, local)
        try:
            async with asyncio.timeout(self.spec.timeout.total_seconds()):
                return await asyncio.wrap_future(job)
        except TimeoutError:
            if job.cancel():
                return Unavailable("earlier Apprise calls have not ended", local=local)
            return Unknown("Apprise did not finish in time", local=local)

    async def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)

    def _notify(self, url: str, message: Message, local: bool) -> Outcome:
        service = _service(url)
        if service is None:
            return Refused("Apprise cannot read the recipient's URL", bad_address=True)
        service.socket_read_timeout = self.spec.timeout.total_seconds()
        if service.verify_certificate and (private := private_authorities()):
            service.verify_certificate = _bundle(private).name
        # One URL can name several targets. A service calls this for each that takes the message.
        reached: list[object] = []
        service.mark_delivered = lambda target, *_, **__: reached.append(target)
        content = message.content
        body = "\n".join(filter(None, [content.body, content.url]))
        with apprise.Apprise(service, asset=service.asset).notify(
            _no_ping(body or content.title),
            _no_ping(content.title if body else ""),
            body_format=apprise.NotifyFormat.TEXT,
            log_level=logging.DEBUG,
        ) as result:
            if result:
                return Accepted()
            lines = [(entry.level, entry.message) for entry in result.logs()]
        warnings = " ".join(text for level, text in lines if level in ("WARNING", "ERROR"))
        # Any word of the URL may be a credential.
        detail = clean(warnings or "Apprise failed", re.findall(r"[\w.-]{8,}", url))
        if reached:
            # Trying again would give the others a second copy.
            _log.warning("Apprise reached only some targets", delivery=message.id, cause=detail)
            return Accepted()
        if any(text.startswith("Socket") and _NEVER_CONNECTED.search(text) for _, text in lines):
            return Unavailable(detail, local=local)
        status = _STATUS.search(warnings)
        return _by_status(int(status[1]) if status else 0, detail, local)

    @cached_property
    def _threads(self) -> ThreadPoolExecutor:
        return ThreadPoolExecutor(self.spec.concurrency, f"apprise-{self.name}")


def _by_status(status: int, detail: str, local: bool) -> Outcome:
    """Apprise gives no cause, but most of its services log the HTTP status."""
    match status:
        case 429:
            return Throttled(detail, reach=throttle_reach(local))
        case 401 | 403 | 404 | 410:
            return Refused(detail, bad_address=True) if local else Unavailable(detail, account=True)
        case 400 | 413 | 422:
            return Refused(detail)
        case _ if status >= 300 and not leaves_doubt(status):
            return Unavailable(detail, local=local)
    return Unknown(detail, local=local)


def _no_ping(text: str) -> str:
    return re.sub(r"(@|<!)(?=(everyone|here|channel|all|room)\b(?!\.\w))", "\\1\u200b", text)


ADAPTER = Apprise
