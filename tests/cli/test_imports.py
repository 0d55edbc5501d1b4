"""What a command or a role does not need costs it neither time nor memory."""

import subprocess
import sys

import pytest

from tidings.cli import offline

# Which also keeps them from the oldest Typer, which always loads Rich.
pytestmark = pytest.mark.slow

SERVERS = {"aio_pika", "aiohttp", "asyncpg", "fastapi", "sqlalchemy", "structlog", "uvicorn"}
# Each waits for a config, a setting or a message that needs it.
WHEN_USED = {
    *("aiosmtplib", "alembic", "apprise", "authlib", "babel.dates", "botocore", "iso4217"),
    *("joserfc", "markdown_it", "opentelemetry.sdk", "phonenumbers", "selectolax", "tinycss2"),
    *("tidings.dev", "tidings.providers.push.fcm", "tidings.providers.sms.twilio"),
}
SERVE = """
import tidings.cli.main
tidings.cli.main._spare_extras(["serve"])
from tidings.cli import process
from tidings.model.settings import Settings
process.preload(Settings(database_url=""), {roles})
"""
COMMAND = """
import tidings.cli.main
sys.argv[1:] = {words}
try:
    tidings.cli.main.main()
except SystemExit:
    pass
"""


def loaded(code):
    ending = "print(*(name for name, module in sys.modules.items() if module))"
    command = [sys.executable, "-c", f"import sys\n{code}\n{ending}"]
    return set(subprocess.check_output(command, text=True).split())


@pytest.mark.parametrize(("name", "spared"), [("emit", True), ("import", False), ("relay", False)])
def test_a_command_that_may_run_for_long_still_collects_garbage(name, spared):
    code = COMMAND.format(words=[name, "--help"]) + "import gc; print(gc.get_threshold()[0])"
    assert ("500000" in loaded(code)) == spared


def test_a_role_loads_nothing_that_only_some_configs_need():
    every = loaded(SERVE.format(roles=["api", "scheduler", "worker"]))
    assert {"fastapi", "tidings.channels.worker", "tidings.planner.duties"} <= every
    assert not every & {*WHEN_USED, "pygments", "rich"}
    assert not loaded(SERVE.format(roles=["worker"])) & {"fastapi", "tidings.planner.duties"}


def test_scenarios_are_played_without_the_servers_libraries():
    found = loaded(COMMAND.format(words=["test", str(offline._STARTER)]))
    assert "passed," in found
    assert not found & {*SERVERS, "httpx", "rich", "tidings.cli.events"}


def test_emit_loads_little_more_than_its_http_client(monkeypatch, unused_tcp_port):
    monkeypatch.setenv("TIDINGS_URL", f"http://127.0.0.1:{unused_tcp_port}")
    monkeypatch.setenv("TIDINGS_API_KEY", "key")
    found = loaded(COMMAND.format(words=["emit", "a.b", "--to", "ada", "--data", "{}"]))
    assert "tidings.cli.api" in found
    assert not found & {*SERVERS, *WHEN_USED, "h2", "jinja2", "rich", "tidings.model.fields"}
