import asyncio
import subprocess
import sys
from datetime import UTC, datetime

import httpx
import pytest

from tests.providers.cases_push import EXPO
from tests.providers.cases_sms import PHONE, TWILIO
from tests.providers.conformance import rig
from tests.providers.scripted import shape
from tidings.model.outcomes import ReceiptKind
from tidings.providers.base import WebhookRequest
from tidings.providers.registry import provider_class, provider_types
from tidings.testing import StandIns
from tidings.testing.wire import Reply, serve_http1


def test_importing_the_package_loads_no_server_code():
    code = "import sys, tidings.testing; sys.exit('aiohttp' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


async def test_every_type_has_a_stand_in_whose_config_its_adapter_takes():
    async with StandIns(provider_types()) as stand_ins:
        for name, entry in stand_ins.config().items():
            assert provider_class(name).spec_type.model_validate(entry).type == name
    assert list(stand_ins) == provider_types()


@pytest.mark.parametrize("type", ["pigeon", "wire", "a.b"])
def test_an_unknown_type_is_named(type):
    with pytest.raises(LookupError, match=type):
        StandIns([type])


async def test_a_fault_holds_for_a_count_for_an_address_or_until_recovery():
    async with rig(TWILIO) as r:
        r.stand_in.fail("throttle", times=2)
        assert [shape(await r.send()) for _ in range(3)] == ["Throttled", "Throttled", "Accepted"]
        r.stand_in.fail("server_error", to=PHONE)
        assert shape(await r.send(address="+12025550144")) == "Accepted"
        assert [shape(await r.send()) for _ in range(2)] == ["Unavailable", "Unavailable"]
        r.stand_in.recover()
        assert shape(await r.send()) == "Accepted"
    assert (len(r.stand_in.attempts), len(r.stand_in.received)) == (7, 3)


async def test_a_slow_stand_in_has_the_message_before_it_answers():
    async with rig(EXPO) as r:
        r.stand_in.fail("slow", seconds=60)
        sending = asyncio.create_task(r.send())
        assert len(await r.stand_in.wait_for(1)) == 1
        assert not sending.done()
    assert shape(await sending) == "Unknown"


async def test_waiting_in_vain_says_how_many_arrived():
    async with StandIns(["expo"]) as stand_ins:
        with pytest.raises(TimeoutError, match="expo took 0 of 1"):
            await stand_ins["expo"].wait_for(1, timeout=0.01)


async def test_given_a_public_url_it_posts_a_receipt_that_the_adapter_verifies():
    calls = asyncio.Queue()

    async def tidings(request):
        calls.put_nowait(request)
        return Reply()

    async with serve_http1(tidings, 0) as port:
        public = f"http://127.0.0.1:{port}"
        async with StandIns({"sms": "twilio"}, public_url=public) as stand_ins:
            entry = stand_ins.config()["sms"]
            async with httpx.AsyncClient(trust_env=False) as client:
                await client.post(
                    f"{entry['base_url']}/2010-04-01/Accounts/{entry['account_sid']}/Messages.json",
                    auth=(entry["account_sid"], entry["auth_token"]),
                    data={"To": PHONE, "From": "Shop", "Body": "Hello"},
                )
            call = await asyncio.wait_for(calls.get(), 10)
    assert call.path == "/v1/webhooks/sms"
    provider = TWILIO.adapter("sms", TWILIO.adapter.spec_type.model_validate(entry))
    request = WebhookRequest(
        method=call.method,
        url=public + call.target,
        headers=call.headers,
        body=call.body,
        now=datetime.now(UTC),
    )
    assert [each.kind for each in await provider.receive(request)] == [ReceiptKind.DELIVERED]
