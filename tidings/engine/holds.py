"""A delivery is held for its recipient's pause or quiet hours just as that recipient changes.

The stage pins the recipient before it commits the hold, and the change looks for holds once it has
the recipient locked. So whichever comes second sees the first.
"""

from collections.abc import Iterable
from datetime import timedelta

from tidings.engine.batch import Batch
from tidings.model.delivery import Delivery
from tidings.model.keys import Member
from tidings.rules import sending
from tidings.rules.context import Context

# Time for a change that is under way to commit.
_RECHECK = timedelta(seconds=1)


async def confirm(batch: Batch, judged: Iterable[tuple[Delivery, Context]]) -> None:
    """Have those judged again that are held for a recipient who may no longer be as read."""
    now = batch.now
    held = [
        (each, Member(each.tenant, each.recipient), context.people)
        for each, context in judged
        if sending.is_held(each, now) and each.recipient
    ]
    if held:
        pinned = await batch.storage.pin_recipients({member for _, member, _ in held})
        for delivery, member, as_read in held:
            if pinned.get(member) != as_read.get(member):
                sending.wake(delivery, now)
                delivery.wake_at = now + _RECHECK
