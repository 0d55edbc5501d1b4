"""What tracking runs in the scheduler role."""

from contextlib import suppress
from functools import partial

from tidings.inbox import retracting
from tidings.maintenance import dead_work, old_files, sealed_items
from tidings.model.errors import Invalid
from tidings.model.lanes import Work, look_up_lane
from tidings.privacy import erasure
from tidings.providers.advice import doubtful_keys
from tidings.runtime.leased import Runner
from tidings.runtime.live import Runtime
from tidings.runtime.providers import LiveProviders
from tidings.scheduler.agenda import Agenda
from tidings.scheduler.duties import Duty
from tidings.scheduler.loops import Loops, every
from tidings.telemetry.logs import log
from tidings.tracking import bounce_mail, callbacks, receipts
from tidings.tracking.look_ups import LookUps


def start(loops: Loops, runtime: Runtime, agenda: Agenda, providers: LiveProviders) -> None:
    applying = Duty(Work.RECEIPT.lane(), partial(receipts.handle, runtime), patient=True)
    applying.start(loops, runtime.db, agenda)
    for own in (False, True):
        look_ups = LookUps(runtime, providers, own=own)
        Runner(runtime.db, agenda, look_up_lane(own=own), look_ups).start(loops)
    bounce_mail.start(loops, runtime, agenda)
    callbacks.start(loops, runtime, agenda)
    _warn_of_callbacks(runtime)
    runtime.on_config(partial(_warn_of_callbacks, runtime))
    dead_work.start(loops, runtime, agenda)
    old_files.start(loops, runtime, agenda)
    erasing = Duty(Work.ERASE.lane(), partial(erasure.handle, runtime), batch=10)
    erasing.start(loops, runtime.db, agenda)
    retract = Duty(Work.RETRACT.lane(), partial(retracting.handle, runtime), batch=1)
    retract.start(loops, runtime.db, agenda)
    loops.start(
        "sealed items", partial(sealed_items.drop_spent, runtime), wait=every(sealed_items.EVERY)
    )


def _warn_of_callbacks(runtime: Runtime) -> None:
    """`tidings check` cannot see the values of their variables."""
    for name, entry in runtime.config.callbacks.items():
        # An unset variable is reported by the call that needs it.
        with suppress(Invalid):
            _, secret = entry.resolve(runtime.settings.environ)
            for key, message in doubtful_keys("webhook", {"secret": secret}):
                log.warning(message, callback=name, key=key)
