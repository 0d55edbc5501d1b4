"""`tidings relay`."""

from typing import TYPE_CHECKING, Annotated

import typer

from tidings.cli.environment import credentials
from tidings.cli.output import count, say
from tidings.model.environment import setting
from tidings.model.errors import Invalid

if TYPE_CHECKING:
    from tidings.ingest.relay import Relay

_POLL = 0.2


def relay(
    source: Annotated[
        str | None,
        typer.Option(
            metavar="URL",
            show_default="TIDINGS_RELAY_SOURCE",
            help="The application's PostgreSQL, which has the table tidings_outbox.",
        ),
    ] = None,
    once: Annotated[bool, typer.Option("--once", help="Empty the outbox, then exit.")] = False,
) -> None:
    """Move events from an application's outbox table to Tidings, in order."""
    import asyncio

    from tidings.client import AsyncClient
    from tidings.ingest.relay import Relay
    from tidings.telemetry import logs

    if not (url := source or setting("TIDINGS_RELAY_SOURCE")):
        raise Invalid.at("--source", "give the database's URL, or set TIDINGS_RELAY_SOURCE")

    async def main() -> None:
        async with AsyncClient(*credentials(), retries=2) as client:
            relay = Relay(url, client)
            try:
                await (_empty(relay) if once else _follow(relay))
            finally:
                relay.close()

    logs.configure()
    asyncio.run(main())


async def _empty(relay: "Relay") -> None:
    while await relay.step():
        pass
    say(f"Relayed {count(relay.sent, 'event')}, and set {relay.rejected:,} aside.")
    if relay.waiting:
        rows = count(len(relay.waiting), "row")
        say(f"Left {rows} with something new in the outbox, until `tidings migrate --finish`.")


async def _follow(relay: "Relay") -> None:
    """Until a signal, or until the key is refused: waiting mends anything else."""
    import asyncio
    import signal

    from tidings.client import ServiceUnavailable, TidingsError, Unauthorized
    from tidings.scheduler.loops import Finished, Loops
    from tidings.telemetry.logs import log

    loops, stop, pause = Loops(), asyncio.Event(), 0.0
    refusals: list[Unauthorized] = []

    async def step() -> None:
        nonlocal pause
        try:
            pause = 0.0 if await relay.step() else _POLL
        except Unauthorized as error:
            refusals.append(error)
            stop.set()
            raise Finished from None
        except TidingsError as error:
            # Such as a proxy's own 404 while the API is being replaced.
            pause = getattr(error, "retry_after", None) or 0.0
            raise ServiceUnavailable(str(error)) from None

    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    loops.start("relay", step, wait=lambda: asyncio.sleep(pause))
    log.info("relaying")
    await stop.wait()
    await loops.stop()
    log.info("stopped", sent=relay.sent, set_aside=relay.rejected)
    if refusals:
        raise refusals[0]
