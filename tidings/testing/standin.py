"""What every provider stand-in shares: a record of what arrived, and faults on demand.

The stand-in for a provider type is `STAND_IN` in the module `tidings.testing.TYPE`.
"""

import asyncio
import contextlib
import logging
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from enum import StrEnum
from typing import Any, ClassVar, Self
from uuid import uuid4

import aiohttp
from yarl import URL

from tidings.model.outcomes import ReceiptKind
from tidings.providers.base import WebhookRequest
from tidings.testing.wire import Reply, Request, Then, serve_http1

__all__ = ["Fault", "HttpStandIn", "Received", "Rejected", "Reply", "Request", "StandIn"]

_log = logging.getLogger(__name__)


class Fault(StrEnum):
    # The message is not taken.
    HANG = "hang"
    THROTTLE = "throttle"
    SERVER_ERROR = "server_error"
    BAD_ADDRESS = "bad_address"
    BAD_CREDENTIAL = "bad_credential"
    GARBAGE = "garbage"
    # The message is taken, and the answer is late, endless, too large or missing.
    SLOW = "slow"
    DRIP = "drip"
    HUGE = "huge"
    DROP = "drop"


@dataclass(frozen=True, slots=True, kw_only=True)
class Received:
    """One message as the provider understood it."""

    address: str
    text: str
    title: str = ""
    # The delivery id or idempotency key, where the provider's API carries one.
    delivery_id: str | None = None
    provider_id: str = field(default_factory=lambda: str(uuid4()))
    at: datetime = field(default_factory=lambda: datetime.now(UTC))
    # The decoded request, or this message's part of it.
    payload: Any = None
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)


@dataclass(slots=True)
class _Order:
    fault: Fault
    times: int | None
    to: frozenset[str] | None
    seconds: float


class StandIn(ABC):
    """A provider on loopback, running inside `async with`."""

    type: ClassVar[str]

    def __init__(self, *, port: int = 0) -> None:
        self.port = port
        # Messages that were taken, and all that were offered, in order of arrival.
        self.received: list[Received] = []
        self.attempts: list[Received] = []
        self._orders: list[_Order] = []
        self._arrival = asyncio.Event()
        self._stack = contextlib.AsyncExitStack()

    @abstractmethod
    def config(self) -> dict[str, Any]:
        """The entry for `providers` in the config that points at this stand-in."""

    @abstractmethod
    async def start(self, stack: contextlib.AsyncExitStack) -> None:
        """Listen on loopback, set `port`, and leave the clean-up on `stack`."""

    async def __aenter__(self) -> Self:
        async with contextlib.AsyncExitStack() as stack:
            await self.start(stack)
            self._stack = stack.pop_all()
        return self

    async def __aexit__(self, *exc_info: object) -> None:
        await self._stack.aclose()

    def fail(
        self,
        fault: Fault | str,
        *,
        times: int | None = None,
        to: str | Iterable[str] | None = None,
        seconds: float = 1,
    ) -> None:
        """Misbehave on the next `times` messages, or until `recover`; only for `to`, if given.

        `seconds` is the delay of `slow` and the wait that `throttle` asks for.
        """
        addresses = None if to is None else frozenset([to] if isinstance(to, str) else to)
        self._orders.append(_Order(Fault(fault), times, addresses, seconds))

    def recover(self) -> None:
        """Behave well from the next call on."""
        self._orders.clear()

    async def wait_for(self, count: int = 1, timeout: float = 10) -> list[Received]:
        """Wait until `count` messages have been taken, and return all that were."""
        try:
            async with asyncio.timeout(timeout):
                while len(self.received) < count:
                    self._arrival.clear()
                    await self._arrival.wait()
        except TimeoutError:
            got = len(self.received)
            raise TimeoutError(f"{self.type} took {got} of {count} in {timeout} s") from None
        return list(self.received)

    def offer(self, message: Received) -> tuple[Fault | None, float]:
        """Note an attempt, and use up the fault that it meets, with that fault's `seconds`."""
        self.attempts.append(message)
        for order in self._orders:
            if order.times != 0 and (order.to is None or message.address in order.to):
                if order.times is not None:
                    order.times -= 1
                return order.fault, order.seconds
        return None, 0

    def take(self, message: Received) -> None:
        self.received.append(message)
        self._arrival.set()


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

    async def post_receipt(
        self, kind: ReceiptKind, message: Received, url: str, *, forged: bool = False
    ) -> int:
        """Send a receipt, and return the status of the answer."""
        call = self.receipt(kind, message, url, forged=forged)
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
