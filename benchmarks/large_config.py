"""How long a config of 1,000 rules, nine in ten of them new, takes to be live. For `startup`."""

import json
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager, suppress

import httpx

from benchmarks.rig import cpu_seconds
from tidings.dev.server import free_port

RULES = 1000
_START = """
categories: {orders: {}}
providers:
  hooks: {type: webhook, url: "https://hooks.example.com/", secret: "${HOOKS_SECRET}"}
channels:
  webhook: {providers: [hooks]}
"""
_RULE = """
  rule-N:
    event: order.step_N
    category: orders
    when: data.total > N and data.kind == 'WORD'
    steps:
      - send: webhook"""
_TEMPLATE = """
  rule-N:
    title: "Order {{ data.order_id }}: WORD N"
    body: "Hello {{ recipient.name | default('there') }}, WORD N goes to {{ data.city }}."
"""


def files(turn):
    def each(entry):
        words = {n: f"parcel{turn}" if n % 10 else "letter" for n in range(RULES)}
        return "".join(entry.replace("N", str(n)).replace("WORD", w) for n, w in words.items())

    return {"tidings.yaml": f"{_START}rules:{each(_RULE)}\ntemplates:{each(_TEMPLATE)}"}


def _wait(client, path, text=""):
    deadline = time.monotonic() + 120
    while time.monotonic() < deadline:
        with suppress(httpx.TransportError):
            if (answer := client.get(path)).is_success and text in answer.text:
                return
        time.sleep(0.05)
    sys.exit(f"{client.base_url} never gave {text!r} at {path}")


@contextmanager
def serving(source, environ):
    """Two servers of that source. Gives a function that applies a turn's files to the first."""
    tidings = [sys.executable, "-m", "tidings"]
    place = {"cwd": source, "env": environ}
    subprocess.check_output([*tidings, "migrate"], **place)
    made = subprocess.check_output(
        [*tidings, "keys", "create", "bench", "--scope", "admin", "--json"], **place
    )
    headers = {"Authorization": f"Bearer {json.loads(made)['key']}"}
    with ExitStack() as stack:

        def serve():
            port = free_port()
            command = [*tidings, "serve", "--port", str(port)]
            process = stack.enter_context(subprocess.Popen(command, **place))
            stack.callback(process.terminate)
            url = f"http://127.0.0.1:{port}"
            client = httpx.Client(base_url=url, headers=headers, timeout=120, trust_env=False)
            _wait(stack.enter_context(client), "/readyz")
            return process.pid, client

        (pid, first), (_, second) = serve(), serve()

        def apply(turn):
            """In seconds: until it is live in each, and the CPU that the first has used."""
            body, used, began = {"files": files(turn)}, cpu_seconds(pid), time.monotonic()
            # The answer comes once the version is live in the process that gives it.
            version = first.put("/v1/config", json=body).raise_for_status().json()["version"]
            taken = {"here": time.monotonic() - began, "cpu": cpu_seconds(pid) - used}
            _wait(second, "/metrics", f"tidings_config_version {version}.0")
            return taken | {"elsewhere": time.monotonic() - began}

        yield apply
