"""Every HTTP adapter, reading any reply at all. Only the examples are fetched, from stand-ins."""

import asyncio
import json
from contextlib import AsyncExitStack, contextmanager
from random import Random
from unittest.mock import patch

from tests.providers.conformance import rig
from tests.providers.test_conformance import CASES
from tests.providers.test_odd_receipts import spoiled
from tidings.model.outcomes import Outcome
from tidings.providers.base import Inquiry
from tidings.providers.email import ses
from tidings.providers.transport.http import HttpProvider
from tidings.providers.transport.replies import Reply, read_json
from tidings.testing import Fault

_CASES = [case for case in CASES if issubclass(case.adapter, HttpProvider)]
_FAULTS = (Fault.BAD_ADDRESS, Fault.THROTTLE, Fault.BAD_CREDENTIAL)


def _packed(number, reply):
    """The adapter in one byte and the status in two; then `Retry-After`, a newline and the body."""
    wait = reply.header("retry-after").encode()
    return bytes([number]) + reply.status.to_bytes(2) + wait + b"\n" + reply.raw


def _unpacked(data):
    wait, _, body = data[3:].partition(b"\n")
    # Changed bytes seldom make other JSON, so half of the time a whole value is changed too.
    if sum(data) % 2 and (document := read_json(body)):
        body = json.dumps(spoiled(document, Random(data))).encode()
    status = 200 + (int.from_bytes(data[1:3]) - 200) % 400
    return sum(data[:1]) % len(_CASES), Reply(status, [(b"retry-after", wait)], body)


async def _use(r, message, provider_id):
    outcome = await r.provider.send(message)
    assert isinstance(outcome, Outcome)
    provider_id = getattr(outcome, "provider_id", None) or provider_id
    asked = {"delivery_id": message.id, "address": message.address, "started_at": message.now}
    await r.provider.look_up([Inquiry(provider_id=id, **asked) for id in (provider_id, None)])
    return provider_id


async def _record(number, r, examples):
    exchange = r.provider._pool.exchange

    async def recording(*arguments, **options):
        if isinstance(reply := await exchange(*arguments, **options), Reply):
            examples.append(_packed(number, reply))
        return reply

    with patch.object(r.provider._pool, "exchange", recording):
        message = r.message()
        provider_id = await _use(r, message, None)
        for fault in _FAULTS:
            if fault not in r.case.without:
                r.stand_in.fail(fault, times=1)
                await r.send()
    return message, provider_id


@contextmanager
def http_replies():
    stack, examples, rigs, answering = AsyncExitStack(), [], [], []

    async def answer(*_, **__):
        return answering[0]

    async def start():
        for number, case in enumerate(_CASES):
            r = await stack.enter_async_context(rig(case))
            rigs.append((r, *await _record(number, r, examples)))
            r.provider._pool.exchange = answer

    def target(data):
        number, reply = _unpacked(data)
        answering[:] = [reply]
        runner.run(_use(*rigs[number]))

    with asyncio.Runner() as runner, patch.object(ses, "_INSIGHT_SECONDS", 0):
        try:
            runner.run(start())
            yield target, examples
        finally:
            runner.run(stack.aclose())
