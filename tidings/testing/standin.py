"""The base of every stand-in that speaks HTTP, with all that a subclass needs to import."""

import asyncio
import contextlib
import logging
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from typing import ClassVar

import aiohttp
from yarl import URL

from tidings.model.outcomes import ReceiptKind
from tidings.providers.base import WebhookRequest
from tidings.testing.base import Fault, Received, StandIn
from tidings.testing.wire import Reply, Request, Then, serve_http1

__all__ = ["Fault", "HttpStandIn", "Received", "Rejected", "Reply", "Request", "StandIn"]

_log = logging.getLogger(__name__)


def posted(url: str, body: bytes, headers: Mapping[str, str] | None = None) -> WebhookRequest:
    """A provider's request to Tidings. It is JSON, unless `headers` say otherwise."""
    headers = {"content-type": "application/json", **(headers or {})}
    return WebhookRequest(method="POST", url=url, headers=headers, body=body, now=datetime.now(UTC))


class Rejected(Exception):
    """The request breaks the provider's documented rules, and gets this reply."""

    def __init__(self, reply: Reply) -> None:
        self.reply = reply


class HttpStandIn(StandIn):
    """A provider's HTTP API. A subclass reads requests and words the provider's answers."""

    # What `receipt` can build.
    receipt_kinds: ClassVar[frozenset[ReceiptKind]] = frozenset()

    def __init__(self, *, port: int = 0, receipt_url: str | None = None) -> None:
        super().__init__(port=port)
        # If set, each message taken is reported there as delivered.
        self.receipt_url = receipt_url
        self._reports: set[asyncio.Task[None]] = set()

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.port}"

    @abstractmethod
    def read(self, request: Request) -> Sequence[Received]:
        """Check a send's path, credential and fields, or raise `Rejected`.

        A missing or malformed field may simply raise: the request gets a 400.
        """

    @abstractmethod
    def accept(self, messages: Sequence[Received]) -> Reply:
        """The answer to a good send."""

    @abstractmethod
    def refuse(self, fault: Fault, seconds: float) -> Reply:
        """The answer for `THROTTLE`, `SERVER_ERROR`, `BAD_ADDRESS` or `BAD_CREDENTIAL`."""

    def accept_some(self, messages: Sequence[Received], bad: Sequence[bool]) -> Reply | None:
        """The answer of a batch call that refuses the `bad` addresses and takes the rest."""
        return None

    def aside(self, request: Request) -> Reply | None:
        """Answer a request that is not a send, such as for a token or a look-up."""
        return None

    def receipt(
        self, kind: ReceiptKind, message: Received, url: str, *, forged: bool = False
    ) -> WebhookRequest:
        """The request that the provider would make to `url`; signed wrongly if `forged`."""
        raise NotImplementedError(f"{self.type} sends no receipts")

    def reply(self, sender: str, text: str, url: str, *, id: str | None = None) -> WebhookRequest:
        """The request that the provider would make for a text from that number."""
        raise NotImplementedError(f"{self.type} takes no replies")

    async def post_reply(self, sender: str, text: str, url: str, *, id: str | None = None) -> int:
        """Send an incoming text, and return the status of the answer. One `id` is one text."""
        return await self._post(self.reply(sender, text, url, id=id))

    async def post_receipt(
        self, kind: ReceiptKind, message: Received, url: str, *, forged: bool = False
    ) -> int:
        """Send a receipt, and return the status of the answer."""
        return await self._post(self.receipt(kind, message, url, forged=forged))

    async def _post(self, call: WebhookRequest) -> int:
        async with (
            aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(total=15)) as session,
            session.request(
                call.method, URL(call.url, encoded=True), headers=call.headers, data=call.body
            ) as answer,
        ):
            return answer.status

    async def start(self, stack: contextlib.AsyncExitStack) -> None:
        stack.push_async_callback(self._stop_reports)
        self.port = await self.listen(stack)

    async def listen(self, stack: contextlib.AsyncExitStack) -> int:
        return await stack.enter_async_context(serve_http1(self.handle, self.port))

    def take(self, message: Received) -> None:
        super().take(message)
        if self.receipt_url and ReceiptKind.DELIVERED in self.receipt_kinds:
            task = asyncio.create_task(self._report(message, self.receipt_url))
            self._reports.add(task)
            task.add_done_callback(self._reports.discard)

    async def handle(self, request: Request) -> Reply:
        try:
            if reply := self.aside(request):
                return reply
            messages = self.read(request)
        except Rejected as rejection:
            return rejection.reply
        except (LookupError, ValueError, TypeError) as error:
            return Reply.json({"message": f"malformed request: {error!r}"}, 400)

        met = [self.offer(message) for message in messages]
        bad = [fault is Fault.BAD_ADDRESS for fault, _ in met]
        # Any fault but a bad address strikes the whole call.
        fault, seconds = next((m for m in met if m[0] not in (None, Fault.BAD_ADDRESS)), (None, 0))
        match fault:
            case Fault.HANG:
                return Reply(then=Then.HANG)
            case Fault.GARBAGE:
                return Reply(200, b"\xff\x00<html>\xed\xa0\xbd{", {"content-type": "text/html"})
            case Fault.THROTTLE | Fault.SERVER_ERROR | Fault.BAD_CREDENTIAL:
                return self.refuse(fault, seconds)
        reply = self.accept_some(messages, bad) if any(bad) else self.accept(messages)
        if reply is None:
            return self.refuse(Fault.BAD_ADDRESS, 0)
        for message, refused in zip(messages, bad, strict=True):
            if not refused:
                self.take(message)
        match fault:
            case Fault.SLOW:
                await asyncio.sleep(seconds)
            case Fault.DRIP:
                return Reply(then=Then.DRIP)
            case Fault.HUGE:
                return Reply(then=Then.FLOOD)
            case Fault.DROP:
                return Reply(then=Then.DROP)
        return reply

    async def _report(self, message: Received, url: str) -> None:
        try:
            await self.post_receipt(ReceiptKind.DELIVERED, message, url)
        except (aiohttp.ClientError, TimeoutError) as error:
            _log.warning("the %s stand-in could not post a receipt: %r", self.type, error)

    async def _stop_reports(self) -> None:
        for task in self._reports:
            task.cancel()
        await asyncio.gather(*self._reports, return_exceptions=True)
