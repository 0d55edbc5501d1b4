"""An upgrade from a release after the first, which must not interrupt what the second added."""

import asyncio
import json

import pytest

from tests.support.wait import eventually
from tests.upgrade.previous.test_rolling import Load

WAIT = {"wait": {"for": "answered", "match": "key", "timeout": "1h", "as": "answer"}}
STEPS = [WAIT, {"if": "steps.answer and tenant.id", "then": [{"send": "webhook"}]}]
CONFIG = {
    "defaults": {"tenant": {"weight": 2}},
    "rules": {"asked": {"event": "asked", "steps": STEPS}},
    "templates": {"asked": {"body": "{{ event.id }} {{ steps.answer.id }} {{ tenant.name }}"}},
}


class TenantsLoad(Load):
    """Each round starts a wait, and ends the one of five rounds before."""

    def events(self, number):
        asked = {"id": f"load-{number}-asked", "type": "asked", "key": f"k{number}", "to": "ada"}
        answer = {"id": f"load-{number}-answer", "type": "answered", "key": f"k{number - 5}"}
        events = [*super().events(number), asked, *([answer] if number >= 5 else [])]
        return [each | {"tenant": "acme"} for each in events]

    def due(self):
        """All but the last five waits, which nothing has ended yet."""
        asked = [id for id in self.accepted if id.endswith("asked")]
        return {*self.accepted} - {*asked[-5:]}


@pytest.mark.parametrize("mode", ["broker"])
async def test_tenants_and_waits_are_in_use_throughout(site, later, new):
    api = await site.set_up(later)
    (site.folder / "config/more.json").write_text(json.dumps(CONFIG))
    rest, _ = await asyncio.gather(
        site.serve(later, "scheduler,worker"), site.tidings(later, "apply", "config")
    )
    await site.call("PUT", "/v1/tenants/acme", {"name": "Acme"})

    async with TenantsLoad(site) as load:
        await load.flows()
        assert "--finish" in await site.tidings(new, "migrate")
        await asyncio.gather(site.serve(new, "api"), site.serve(new, "scheduler,worker"))
        await load.flows()
        assert await asyncio.gather(api.stop(), rest.stop()) == [0, 0]
        await site.call("PATCH", "/v1/tenants/acme", {"weight": 3})
        await site.tidings(new, "apply", "config")
        await load.flows()
        assert not (await site.call("GET", "/v1/status"))["upgrade_finished"]
        await site.tidings(new, "migrate", "--finish")
        await load.flows()
        assert (await site.call("GET", "/v1/status"))["upgrade_finished"]

    await eventually(lambda: load.arrived().keys() == load.due(), timeout=60)
    assert set(load.arrived().values()) == {1}
    assert {each.payload["tenant"] for each in site.hooks.received} == {"acme"}
    assert "Run the newer release" in await site.tidings(later, "serve", "--port", "0", code=1)
    assert site.errors() == []
