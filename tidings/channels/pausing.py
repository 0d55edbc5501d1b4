"""An operator's pause of a provider, a whole channel or a rule."""

from tidings.engine import pauses
from tidings.model.delivery import Channel
from tidings.model.errors import NotFound
from tidings.model.fields import suggest
from tidings.model.releases import Release
from tidings.runtime.live import Runtime
from tidings.store import paused_rules, provider_states, takes


def check_provider(runtime: Runtime, name: str) -> None:
    if name not in (known := runtime.config.providers):
        raise NotFound(f"The config has no provider {name!r}{suggest(name, known) or '.'}")


async def pause_provider(runtime: Runtime, name: str, *, paused: bool) -> None:
    check_provider(runtime, name)
    await runtime.db.run(lambda tx: provider_states.pause(tx, name, paused=paused))


async def pause_channel(runtime: Runtime, channel: Channel, *, paused: bool) -> None:
    row = provider_states.channel_row(channel)
    await runtime.db.run(lambda tx: provider_states.pause(tx, row, paused=paused))


async def pause_rule(runtime: Runtime, name: str, *, paused: bool) -> None:
    """One that has left the config may still have work, or be paused."""
    await runtime.gate.require("The pause of a rule", Release.SECOND)
    await runtime.reload()
    rules = runtime.config.rules
    known = {*rules.rules, *rules.removed.rules, *await runtime.db.run(paused_rules.load)}
    if name not in known:
        raise NotFound(f"The config has no rule {name!r}{suggest(name, known) or '.'}")
    await runtime.db.run(lambda tx: pauses.switch(runtime.batch(tx), name, paused=paused))
    if paused:
        await takes.outlast(runtime.db)
