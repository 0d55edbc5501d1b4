"""What every provider stand-in shares: a record of what arrived, and faults on demand.

The stand-in for a provider type is `STAND_IN` in the module `tidings.testing.TYPE`.
"""

import asyncio
import contextlib
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from enum import StrEnum
from typing import Any, ClassVar, Self
from uuid import uuid4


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
