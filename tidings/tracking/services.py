"""What tracking runs in the scheduler role."""

from functools import partial

from tidings.config.providers import LiveProviders
from tidings.config.runtime import Runtime
from tidings.model.lanes import Work
from tidings.scheduler.agenda import Agenda
from tidings.scheduler.duties import Duty
from tidings.scheduler.loops import Loops
from tidings.tracking import callbacks, receipts
from tidings.tracking.look_ups import LookUps


def start(loops: Loops, runtime: Runtime, agenda: Agenda, providers: LiveProviders) -> None:
    Duty(Work.RECEIPT.lane(), partial(receipts.handle, runtime)).start(loops, runtime.db, agenda)
    LookUps(runtime, agenda, providers).start(loops)
    callbacks.start(loops, runtime, agenda)
