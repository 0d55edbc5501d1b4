import os
import sys
from contextlib import AsyncExitStack

import pytest

from tests.upgrade.previous import release
from tests.upgrade.previous.installation import Installation, Release


@pytest.fixture(scope="session")
def old(tmp_path_factory):
    python = release.install()
    return Release("old", python, str(release.plug_in(tmp_path_factory.mktemp("plug-in"))))


@pytest.fixture(scope="session", params=release.LATER)
def later(old, request):
    return Release(request.param, release.install(release.LATER[request.param]), old.python_path)


@pytest.fixture(scope="session")
def new(old):
    return Release("new", sys.executable, os.pathsep.join([old.python_path, str(release.ROOT)]))


@pytest.fixture
async def site(database_url, broker_url, tmp_path):
    async with AsyncExitStack() as stack:
        yield Installation(stack, tmp_path, database_url, broker_url)
