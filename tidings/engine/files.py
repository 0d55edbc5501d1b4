"""Mail whose files are in S3 is taken only once their bytes are in this process.

So a slow or dead S3 holds no transaction and no provider's slot, and costs no attempt.
"""

from collections.abc import Sequence
from datetime import timedelta

from tidings.engine.batch import Batch
from tidings.engine.calls import Absent
from tidings.engine.messages import Candidate
from tidings.model.delivery import Reason, Status
from tidings.model.files import InBucket
from tidings.model.lanes import SendLane
from tidings.rules import sending

# How long a delivery is left to the process that is fetching its files.
_PARKED = timedelta(seconds=3)
_SOONEST, _LATEST = timedelta(seconds=2), timedelta(seconds=30)


def with_files(batch: Batch, lane: SendLane, going: Sequence[Candidate]) -> list[Candidate]:
    """Those that need no file from S3, or have all of theirs. The others are put off, or fail."""
    return [
        each for each in going if not each.context.event.attachments or _supply(batch, lane, each)
    ]


def _supply(batch: Batch, lane: SendLane, each: Candidate) -> bool:
    delivery, now, shelf = each.delivery, batch.now, batch.shelf
    files = list(filter(None, map(InBucket.of, each.context.event.attachments)))
    if not (shelf and files):
        return True
    found = {file.id: shelf.look(file) for file in files}
    each.files = [(id, content) for id, content in found.items() if isinstance(content, bytes)]
    if len(each.files) == len(found):
        return True
    absent = {id: why for id, why in found.items() if isinstance(why, Absent)}
    if not absent:
        delivery.wake_at = min(now + _PARKED, delivery.expires_at or now + _PARKED)
        shelf.park(lane, delivery.id, delivery.wake_at, files)
    elif lost := next((id for id, why in absent.items() if why.for_good), None):
        detail = f"Its file {lost} cannot be attached: {absent[lost].detail}."
        delivery.move(now, Status.FAILED, Reason.FILE_UNAVAILABLE, detail)
    else:
        detail = f"It waits for a file from S3: {next(iter(absent.values())).detail}."
        after = min(max((now - delivery.ready_at) / 10, _SOONEST), _LATEST)
        sending.look_again(delivery, now, after, Reason.FILE_UNAVAILABLE, detail)
    return False
