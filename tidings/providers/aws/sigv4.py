"""AWS Signature Version 4."""

import asyncio
import hmac
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from hashlib import sha256
from urllib.parse import quote

import httpx

_ALGORITHM = "AWS4-HMAC-SHA256"


@dataclass(frozen=True, slots=True)
class Credentials:
    key_id: str
    secret: str = field(repr=False)
    token: str | None = field(default=None, repr=False)


@dataclass(frozen=True, slots=True)
class _Scope:
    stamp: str
    region: str
    service: str

    def __str__(self) -> str:
        return f"{self.stamp[:8]}/{self.region}/{self.service}/aws4_request"


async def hash_of(body: bytes | Iterable[bytes]) -> str:
    digest = sha256()
    for index, chunk in enumerate([body] if isinstance(body, bytes) else body):
        if index:
            await asyncio.sleep(0)
        digest.update(chunk)
    return digest.hexdigest()


def signed_headers(
    method: str,
    url: httpx.URL,
    headers: Mapping[str, str],
    body_hash: str,
    *,
    credentials: Credentials,
    region: str,
    service: str,
    now: datetime,
) -> dict[str, str]:
    """`headers` (by lower-case name), with those that prove a request that has no query."""
    scope = _Scope(f"{now.astimezone(UTC):%Y%m%dT%H%M%SZ}", region, service)
    signed = {**headers, "host": url.netloc.decode(), "x-amz-date": scope.stamp}
    if credentials.token:
        signed["x-amz-security-token"] = credentials.token
    signature = _signature(method, url, "", signed, body_hash, credentials, scope)
    signed["authorization"] = (
        f"{_ALGORITHM} Credential={credentials.key_id}/{scope}, "
        f"SignedHeaders={';'.join(sorted(signed))}, Signature={signature}"
    )
    return signed


def presigned(
    method: str,
    url: httpx.URL,
    headers: Mapping[str, str],
    lasts: timedelta,
    *,
    credentials: Credentials,
    region: str,
    service: str,
    now: datetime,
) -> str:
    """A URL with which anyone can make that request, if they send exactly those headers."""
    scope = _Scope(f"{now.astimezone(UTC):%Y%m%dT%H%M%SZ}", region, service)
    signed = {**headers, "host": url.netloc.decode()}
    fields = {
        "X-Amz-Algorithm": _ALGORITHM,
        "X-Amz-Credential": f"{credentials.key_id}/{scope}",
        "X-Amz-Date": scope.stamp,
        "X-Amz-Expires": str(int(lasts.total_seconds())),
        "X-Amz-Security-Token": credentials.token,
        "X-Amz-SignedHeaders": ";".join(sorted(signed)),
    }
    query = "&".join(f"{name}={quote(value, safe='')}" for name, value in fields.items() if value)
    signature = _signature(method, url, query, signed, "UNSIGNED-PAYLOAD", credentials, scope)
    return f"{url}?{query}&X-Amz-Signature={signature}"


def _signature(
    method: str,
    url: httpx.URL,
    query: str,
    headers: Mapping[str, str],
    body_hash: str,
    credentials: Credentials,
    scope: _Scope,
) -> str:
    names = sorted(headers)
    canonical = [
        method,
        # Every service but S3 expects it encoded a second time.
        url.raw_path.decode() if scope.service == "s3" else quote(url.raw_path),
        query,
        *(f"{name}:{headers[name]}" for name in names),
        "",
        ";".join(names),
        body_hash,
    ]
    digest = sha256("\n".join(canonical).encode()).hexdigest()
    key = f"AWS4{credentials.secret}".encode()
    for part in (*str(scope).split("/"), f"{_ALGORITHM}\n{scope.stamp}\n{scope}\n{digest}"):
        key = hmac.digest(key, part.encode(), "sha256")
    return key.hex()
