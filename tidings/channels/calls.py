"""Calling a provider. No transaction is open meanwhile."""

import asyncio
from collections.abc import Sequence
from datetime import timedelta
from typing import Any

from tidings.model.outcomes import Outcome, Throttled, Unknown
from tidings.providers.base import Message, Provider
from tidings.telemetry.logs import log

# Adapters keep their own deadline, since only they know if the request has left. This is for
# one that does not.
_GRACE = 1.0
NOT_STARTED = Throttled("The worker was held up, and did not start the call.", 0.1, local=True)


def lease_margin(lease: float) -> timedelta:
    """What a taken delivery's lease allows beyond its call's deadline."""
    return timedelta(seconds=max(lease / 3, 1.5))


async def call(
    provider: Provider[Any], messages: Sequence[Message], host: str | None
) -> Sequence[Outcome]:
    """One outcome for each, whatever the adapter does. Doubt reaches only `host`, if given."""
    try:
        async with asyncio.timeout(provider.spec.timeout.total_seconds() + _GRACE):
            if len(messages) == 1:
                outcomes: Sequence[Outcome] = [await provider.send(messages[0])]
            else:
                outcomes = await provider.send_batch(messages)
        if len(outcomes) == len(messages) and all(isinstance(each, Outcome) for each in outcomes):
            return outcomes
        cause = "The adapter did not give one outcome for each message."
    except TimeoutError:
        cause = "The provider did not answer in time."
    except Exception as error:
        # Only its type: the text could hold a secret or the message.
        cause = f"The adapter failed with {type(error).__name__}."
        log.error(cause, provider=provider.name, delivery_id=messages[0].id)
    return [Unknown(cause, local=host is not None)] * len(messages)
