"""`tidings dev` as a user runs it. The run's own servers stand in for the slow-starting two."""

import os
import re
import shlex
import signal
import socket
import stat
import subprocess
import sys
from pathlib import Path

import httpx
import psutil
import pytest

from tests.support.wait import until
from tidings.dev.demo import EXAMPLE

pytestmark = pytest.mark.slow

CONFIG = """
categories: {orders: {}}
providers:
  mail: {type: smtp, url: "${TIDINGS_SMTP_URL}", from: shop@example.com}
channels:
  email: {providers: [mail]}
rules:
  hello: {event: hello, category: orders, steps: [{send: email}]}
templates:
  hello: {title: First, body: Hello}
"""


class Dev:
    def __init__(self, folder, log, variables, args):
        self.log = log
        self.env_file = folder / ".tidings/env"
        inherited = {k: v for k, v in os.environ.items() if not k.startswith("TIDINGS_")}
        with log.open("w") as output:
            self.process = subprocess.Popen(
                [Path(sys.executable).with_name("tidings"), "dev", "--port=0", *args],
                cwd=folder,
                env=inherited | variables,
                stdout=output,
                stderr=output,
            )

    def says(self, text):
        until(lambda: text in self.log.read_text() or self.process.poll() is not None, 60)
        assert text in self.log.read_text()

    def ready(self):
        self.says("Tidings is ready")
        return dict(line.split("=", 1) for line in self.env_file.read_text().splitlines())

    def stop(self, how=signal.SIGTERM):
        started = psutil.Process(self.process.pid).children(recursive=True)
        self.process.send_signal(how)
        assert self.process.wait(40) == 0, self.log.read_text()
        assert [p for p in started if p.is_running() and p.status() != psutil.STATUS_ZOMBIE] == []
        assert not self.env_file.exists()


@pytest.fixture
def dev(tmp_path, database_url, amqp_url):
    runs = []

    def start(*args):
        variables = {"TIDINGS_DATABASE_URL": database_url, "TIDINGS_AMQP_URL": amqp_url}
        runs.append(Dev(tmp_path, tmp_path / f"{len(runs)}.log", variables, args))
        return runs[-1]

    yield start
    for run in runs:
        run.process.kill()
        run.process.wait()


def subjects(env):
    found = httpx.get(f"{env['TIDINGS_MAILPIT_URL']}/api/v1/messages", trust_env=False).json()
    return [message["Subject"] for message in found["messages"]]


def test_services_only_keeps_its_keys_and_its_folder_to_itself(dev, database_url):
    first = dev("--services-only")
    env = first.ready()
    assert env["TIDINGS_DATABASE_URL"] == database_url
    assert stat.S_IMODE(first.env_file.stat().st_mode) == 0o600

    intruder = dev("--services-only")
    intruder.says(f"in use by process {first.process.pid}")
    assert intruder.process.wait() != 0
    assert first.env_file.exists()
    first.stop()

    second = dev("--services-only")
    assert second.ready() == env
    second.stop(signal.SIGINT)


def test_a_port_in_use_is_named(dev):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        run = dev(f"--port={port}")
        run.says(f"--port: {port} is in use")
    assert run.process.wait() != 0


def test_a_good_save_goes_live_and_a_bad_one_does_not(dev, tmp_path):
    file = tmp_path / "config/tidings.yaml"
    file.parent.mkdir()
    file.write_text(CONFIG)
    run = dev("--config=config")
    env = run.ready()

    def arrives(subject):
        httpx.post(
            f"{env['TIDINGS_URL']}/v1/events",
            headers={"Authorization": f"Bearer {env['TIDINGS_API_KEY']}"},
            json={"type": "hello", "to": {"email": "ada@example.com"}},
            trust_env=False,
        ).raise_for_status()
        return subject in subjects(env)

    file.write_text(CONFIG.replace("category:", "categroy:"))
    run.says("tidings.yaml:8")
    until(lambda: arrives("First"))
    file.write_text(CONFIG.replace("First", "Second"))
    until(lambda: arrives("Second"))
    run.stop(signal.SIGINT)


def test_the_example_shop_delivers_and_its_curl_line_works(dev):
    run = dev()
    env = run.ready()
    run.says(" email ")
    until(lambda: subjects(env))

    [line] = [each for each in run.log.read_text().splitlines() if each.startswith("  curl ")]
    pasted = subprocess.run(f"{line} --noproxy '*'", shell=True, capture_output=True, text=True)
    assert '"accepted"' in pasted.stdout

    [link] = [each for each in run.log.read_text().split() if "/console/" in each]
    assert "<h1>Overview</h1>" in httpx.get(link, follow_redirects=True, trust_env=False).text
    run.stop()


def test_the_workspaces_example_runs_on_the_shops_data_and_again_on_its_own(dev):
    shop = dev()
    shop.says("order-placed to ada")
    shop.stop()
    for again in (False, True):
        run = dev("--example=workspaces")
        env = run.ready()
        run.says("accepted by an earlier run" if again else "chat     comment-added to eve in acme")
        run.says("delivered  webhook  customer-webhooks to integrations in acme")
        until(lambda env=env: any("Omar assigned you #1" in each for each in subjects(env)))
        # The stand-in has a new port at each run.
        tried = httpx.post(
            f"{env['TIDINGS_URL']}/v1/tenants/acme/providers/slack/test",
            headers={"Authorization": f"Bearer {env['TIDINGS_API_KEY']}"},
            json={"to": "U0EVE"},
            trust_env=False,
        )
        assert "accepted" in tried.text
        [link] = [each for each in run.log.read_text().split() if each.endswith("/workspaces")]
        assert "<bdi>Nordlicht</bdi>" in httpx.get(link, trust_env=False).text
        run.stop()


def test_the_readme_gets_a_newcomer_to_a_first_email(dev, tmp_path):
    root = Path(__file__).parents[2]
    run = dev()
    env = run.ready()
    run.says("Deliveries:")
    (tmp_path / ".venv").symlink_to(sys.prefix)
    plain = {k: v for k, v in os.environ.items() if not k.startswith("TIDINGS_")}
    plain |= {"PATH": f"{Path(sys.executable).parent}:{plain['PATH']}", "no_proxy": "127.0.0.1"}
    readme, said = (root / "README.md").read_text(), ""
    for language, code in re.findall(r"```(\w+)\n(.*?)```", readme, re.DOTALL):
        if language == "yaml":
            assert any(code in rules.read_text() for rules in (EXAMPLE / "rules").iterdir())
        elif language in ("sh", "python"):
            python = f"set -a; . .tidings/env; python -c {shlex.quote(code)}"
            command = ["sh", "-ec", code if language == "sh" else python]
            done = subprocess.run(command, cwd=tmp_path, env=plain, capture_output=True, text=True)
            assert done.returncode == 0, done.stdout + done.stderr
            said += done.stdout
    assert "Thank you for order 7" in subjects(env)
    assert "grace@example.com" in said
