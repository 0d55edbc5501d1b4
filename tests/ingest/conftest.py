import asyncio
import os
import sys

import pytest

from tests.support.pipeline import running


@pytest.fixture
async def api(migrated_url):
    """The api role alone: what it accepts stays in its tables, in order."""
    async with running(migrated_url, roles=["api"]) as pipeline:
        yield pipeline


@pytest.fixture
async def command(tmp_path):
    """Starts `tidings ARGUMENTS` against a pipeline, in the test's folder."""
    started = []

    async def start(pipeline, *arguments, **environ):
        environ = {"TIDINGS_URL": pipeline.url, "TIDINGS_API_KEY": pipeline.key} | environ
        process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-m", "tidings", *arguments),
            env=os.environ | environ,
            cwd=tmp_path,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.STDOUT,
        )
        started.append(process)
        return process

    yield start
    for process in started:
        if process.returncode is None:
            process.kill()
        await process.communicate()
