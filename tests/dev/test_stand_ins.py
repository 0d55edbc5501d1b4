import re
from contextlib import AsyncExitStack

import pytest

from tidings.config.folder import read_folder
from tidings.dev.demo import EXAMPLE
from tidings.dev.stand_ins import WantedStandIns
from tidings.model.errors import Invalid


async def provided(files):
    environ = {"TIDINGS_URL": "http://127.0.0.1:8000"}
    async with AsyncExitStack() as running:
        await WantedStandIns(running, environ).provide(files)
    return environ


async def test_the_example_needs_no_account():
    files = read_folder(EXAMPLE)
    named = set(re.findall(r"\$\{(\w+)\}", "".join(files.values())))

    environ = await provided(files)

    assert named - environ.keys() == {"TIDINGS_SMTP_URL"}
    assert environ["STANDIN_TWILIO_BASE_URL"].startswith("http://127.0.0.1:")


async def test_an_unknown_stand_in_is_refused_with_its_file():
    with pytest.raises(Invalid, match=r"sms\.yaml: .*'pigeon'"):
        await provided({"sms.yaml": "url: ${STANDIN_PIGEON_URL}"})
