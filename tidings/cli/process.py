"""Wiring roles into one process, and stopping them in stages."""

import asyncio
import signal
import socket
import sys
from collections.abc import Callable, Collection, Sequence
from contextlib import AsyncExitStack
from enum import StrEnum
from typing import TYPE_CHECKING

import uvloop
from sqlalchemy import text

from tidings.cli.collector import tune_collector
from tidings.cli.forking import Parent
from tidings.cli.listener import Listener, bind
from tidings.cli.preloading import preload
from tidings.model import addresses
from tidings.model.delivery import Channel
from tidings.model.errors import ServiceUnavailable
from tidings.model.lanes import is_critical, send_lane
from tidings.model.settings import Settings
from tidings.providers.transport.proxy import Proxy
from tidings.providers.transport.tls import private_authorities
from tidings.queues.broker import Broker
from tidings.runtime.live import Runtime, open_runtime
from tidings.runtime.providers import LiveProviders
from tidings.scheduler.agenda import Agenda
from tidings.scheduler.loops import Loops
from tidings.store import activity
from tidings.telemetry import logs, metrics
from tidings.telemetry.logs import log
from tidings.telemetry.siblings import Siblings
from tidings.tenants.terms import fair_agenda
from tidings.tracking.outcome_log import OutcomeLog

if TYPE_CHECKING:
    from fastapi import APIRouter

_PING = text("SELECT 1")
# The event loop waits this long for a busy thread at each read and write. The default is 5 ms.
_THREAD_TURN = 0.0003


class Role(StrEnum):
    API = "api"
    SCHEDULER = "scheduler"
    WORKER = "worker"


def run(
    settings: Settings,
    roles: Collection[str],
    channels: Collection[str] | None,
    host: str,
    port: int,
    processes: int = 1,
) -> None:
    """Serve until SIGTERM or Ctrl-C."""

    async def main(siblings: Siblings | None, started: Callable[[], None]) -> None:
        stop = asyncio.Event()
        for number in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(number, stop.set)
        async with Process(settings, roles, channels, port=listening, siblings=siblings):
            tune_collector()
            sys.setswitchinterval(_THREAD_TURN)
            started()
            await stop.wait()
            log.info("stopping")

    logs.configure(level=settings.log_level)
    if not settings.public_url.startswith("https:"):
        log.warning(
            "TIDINGS_PUBLIC_URL is not an https address: links in messages lead there, and mail "
            "apps offer one-click unsubscribing only over HTTPS",
            public_url=addresses.shown(settings.public_url),
        )
    with bind(host, port) as listening:
        preload(settings, roles)
        if processes == 1:
            uvloop.run(main(None, lambda: None))
        else:
            Parent(processes, listening, lambda *given: uvloop.run(main(*given))).run()


async def serve(
    settings: Settings, port: int, stop: asyncio.Event, routers: "Sequence[APIRouter]" = ()
) -> None:
    """Every role, on loopback, until `stop` is set."""
    async with Process(settings, port=port, routers=routers):
        await stop.wait()


class Process:
    """Serves inside `async with`. Entering raises a one-line error if a server is out of reach."""

    runtime: Runtime

    def __init__(
        self,
        settings: Settings,
        roles: Collection[str] = tuple(Role),
        channels: Collection[str] | None = None,
        port: int | socket.socket = 8000,
        routers: "Sequence[APIRouter]" = (),
        siblings: Siblings | None = None,
    ) -> None:
        """`port` is one on loopback, or a socket that listens already."""
        self._port, self._siblings = port, siblings
        self._routers = routers
        self._settings = settings
        self._roles = sorted(set(map(Role, roles)))
        self._channels = set(map(Channel, channels or Channel))
        self._stack = AsyncExitStack()
        self._services: list[Loops] = []
        self._brokers: list[Broker] = []
        # The agenda, if this process plans.
        self._planning: Agenda | None = None

    async def __aenter__(self) -> "Process":
        # A fault in these would otherwise show only at the first call out.
        Proxy.from_env()
        private_authorities()
        # Stopping runs in reverse: stop accepting, stop taking, finish calls, close connections.
        async with AsyncExitStack() as self._stack:
            listening = bind("127.0.0.1", self._port) if isinstance(self._port, int) else self._port
            self._listener = Listener(self._stack.enter_context(listening))
            self.runtime = await self._stack.enter_async_context(open_runtime(self._settings))
            self.runtime.db.signals.urgent = is_critical
            self._start_observing()
            if self._roles != [Role.API]:
                await self._start_timed_roles()
            await self._start_listening()
            started = self._stack.pop_all()
        self._stack = started
        log.info("serving", roles=",".join(self._roles), port=self._listener.port)
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._stack.aclose()

    def _start_observing(self) -> None:
        db, loops = self.runtime.db, self._loops()
        db.observers.append(metrics.observe)
        activity.Recorder(db, self.runtime.gate).start(loops)
        OutcomeLog(db, everything=self._settings.log_level == "debug").start(loops)

    async def _start_timed_roles(self) -> None:
        runtime = self.runtime
        agenda, providers = fair_agenda(runtime), LiveProviders(runtime)
        self._stack.push_async_callback(providers.close)
        if Role.WORKER in self._roles:
            from tidings.channels.worker import Worker

            worker = Worker(runtime, agenda, await self._broker(), providers, self._channels)
            self._stack.push_async_callback(worker.stop)
            self._services.append(worker.loops)
            self.worker = worker
            await worker.start()
        publisher = await self._broker() if Role.SCHEDULER in self._roles else None
        # After the stages have stopped, since their last batches may hand tickets on.
        self._stack.push_async_callback(self._flush_shortcuts)
        loops = self._loops()
        if Role.SCHEDULER in self._roles:
            from tidings.maintenance import chores, figures
            from tidings.planner import sources
            from tidings.planner.duties import duties
            from tidings.tracking import services

            self._planning = agenda
            await runtime.db.run(chores.begin)
            for duty in duties(runtime, agenda):
                duty.start(loops, runtime.db, agenda, urgent=is_critical(duty.lane))
            figures.start(loops, runtime)
            sources.start(loops, runtime, agenda)
            services.start(loops, runtime, agenda, providers)
        if publisher:
            self._dispatch(loops, agenda, publisher)
        await agenda.survey()
        loops.start("agenda", agenda.survey, wait=agenda.until_survey)

    def _dispatch(self, loops: Loops, agenda: Agenda, broker: Broker) -> None:
        from tidings.queues.dispatcher import Dispatcher

        def dispatch(name: str) -> None:
            if name not in loops and (lane := send_lane(name)) and not lane.direct:
                dispatcher = Dispatcher(self.runtime.db, agenda, broker, name, self._settings.lease)
                self.runtime.shortcuts[name] = dispatcher
                loops.start(name, dispatcher.step, wait=dispatcher.wait, urgent=is_critical(name))

        agenda.watch(dispatch)

    async def _flush_shortcuts(self) -> None:
        await asyncio.gather(*(each.flush() for each in self.runtime.shortcuts.values()))

    async def _start_listening(self) -> None:
        from tidings.ingest.intake import Intake
        from tidings.web.app import create_app

        intake = None
        if Role.API in self._roles:
            intake = Intake(self.runtime, self._planning)
            self._stack.push_async_callback(intake.close)
            if self._settings.ingest_exchange:
                from tidings.ingest.exchange import ExchangeConsumer

                # Apart from readiness: that broker's outage must not take the API out of service.
                source, loops = ExchangeConsumer(self.runtime, intake), Loops()
                self._stack.push_async_callback(loops.stop)
                loops.start("exchange", source.step, wait=source.wait, last=source.close)
        if self._siblings:
            loops, own = self._loops(), metrics.Own(lambda: self.runtime.config.version)
            for name, step, wait in self._siblings.services(self.troubles, own.collect):
                loops.start(name, step, wait=wait)
        streams = self._loops()
        app = create_app(
            self.runtime, intake, self.troubles, streams, self._routers, self._siblings
        )
        await self._listener.start(app)
        self._stack.push_async_callback(self._listener.stop)
        # First, or the listener would wait for event streams that never finish.
        self._stack.push_async_callback(streams.stop)

    def _loops(self) -> Loops:
        loops = Loops()
        self._services.append(loops)
        self._stack.push_async_callback(loops.stop)
        return loops

    async def _broker(self) -> Broker | None:
        settings = self._settings
        if not settings.amqp_url:
            return None
        broker = Broker(settings.amqp_url, lease=settings.lease, queue_type=settings.queue_type)
        self._stack.push_async_callback(broker.close)
        self._brokers.append(broker)
        await broker.connect()
        return broker

    async def troubles(self) -> dict[str, str]:
        """What keeps this process from its work, by name."""
        found = {}
        try:
            await self.runtime.db.ask(_PING)
        except ServiceUnavailable as error:
            found["database"] = str(error)
        try:
            for broker in self._brokers:
                await broker.connect()
        except ServiceUnavailable as error:
            found["broker"] = str(error)
        return found or {k: v for loops in self._services for k, v in loops.troubles.items()}
