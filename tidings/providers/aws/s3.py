"""The three things that Tidings does with an S3 bucket."""

import asyncio
import re
from base64 import b64encode
from datetime import UTC, datetime, timedelta
from hashlib import sha256
from urllib.parse import quote

import httpx

from tidings.model.files import Bucket
from tidings.providers.aws.identity import Identity, NoCredentials
from tidings.providers.aws.sigv4 import Credentials, presigned, signed_headers
from tidings.providers.transport.http_pool import HttpPool
from tidings.providers.transport.replies import MAX_REPLY, Reply
from tidings.providers.transport.requests import build_request

CONNECTIONS = 16
TIMEOUT = 30.0
_NO_BODY = sha256().hexdigest()
_CODE = re.compile(rb"<Code>(\w{1,60})</Code>")


class S3Trouble(Exception):
    """S3 cannot be used now. Its text is safe to show."""


class S3:
    """An object is named by its location, `s3://bucket/key`, which outlasts a change of bucket."""

    def __init__(self, bucket: Bucket, identity: Identity) -> None:
        self.bucket, self._identity = bucket, identity
        self._pool = HttpPool(CONNECTIONS)

    async def upload(
        self, location: str, size: int, checksum: bytes, lasts: timedelta
    ) -> tuple[str, dict[str, str]]:
        """The URL and the headers of a PUT that takes those bytes, once."""
        headers = {"x-amz-checksum-sha256": b64encode(checksum).decode(), "if-none-match": "*"}
        url = presigned(
            "PUT",
            self._url(location),
            headers | {"content-length": str(size)},
            lasts,
            credentials=await self._credentials(_deadline()),
            region=self.bucket.region,
            service="s3",
            now=datetime.now(UTC),
        )
        return url, headers

    async def get(self, location: str, size: int) -> bytes | None:
        """None if there is no such object. One that is longer than `size` is not read whole."""
        reply = await self._call("GET", location, max(size + 1, MAX_REPLY))
        if reply.status == 200 and (len(reply.raw) > size or not reply.flaw):
            return reply.raw
        if _code(reply) == "NoSuchKey":
            return None
        raise _trouble(reply)

    async def delete(self, location: str) -> None:
        reply = await self._call("DELETE", location)
        if not reply.ok and _code(reply) != "NoSuchKey":
            raise _trouble(reply)

    async def close(self) -> None:
        await self._pool.close()

    def _url(self, location: str) -> httpx.URL:
        bucket, _, key = location.removeprefix("s3://").partition("/")
        region, root = self.bucket.region, self.bucket.endpoint
        host = f"s3.{region}.amazonaws.com" + (".cn" if region.startswith("cn-") else "")
        # Amazon's certificate does not cover a bucket with a dot in its name.
        if root or "." in bucket:
            return httpx.URL(f"{root or f'https://{host}'}/{bucket}/{quote(key)}")
        return httpx.URL(f"https://{bucket}.{host}/{quote(key)}")

    async def _credentials(self, deadline: float) -> Credentials:
        try:
            return await self._identity.credentials(deadline)
        except NoCredentials as error:
            raise S3Trouble(str(error)) from None

    async def _call(self, method: str, location: str, limit: int = MAX_REPLY) -> Reply:
        url, deadline = self._url(location), _deadline()
        headers = signed_headers(
            method,
            url,
            {"x-amz-content-sha256": _NO_BODY},
            _NO_BODY,
            credentials=await self._credentials(deadline),
            region=self.bucket.region,
            service="s3",
            now=datetime.now(UTC),
        )
        request = build_request(method, str(url), headers)
        reply = await self._pool.exchange(request, deadline, limit=limit)
        if not isinstance(reply, Reply):
            raise S3Trouble(reply.detail)
        return reply


def _deadline() -> float:
    return asyncio.get_running_loop().time() + TIMEOUT


def _code(reply: Reply) -> str:
    found = None if reply.ok else _CODE.search(reply.raw)
    return found[1].decode() if found else ""


def _trouble(reply: Reply) -> S3Trouble:
    # Only the code: the rest may quote the request, token and all.
    return S3Trouble(reply.flaw or f"HTTP {reply.status} {_code(reply)}".strip())
