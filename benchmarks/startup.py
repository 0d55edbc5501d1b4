"""How long commands take to start, and a large config to be live, against an older commit.

The targets: `--help` and the client under a third of the server's time, `emit` and `test` under
half of their own at that commit, and the config live within two seconds where it was applied.
"""

import argparse
import compileall
import os
import subprocess
import sys
import tempfile
import threading
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from statistics import median

from benchmarks import large_config
from tidings.dev.postgres import Postgres

ROOT = Path(__file__).parents[1]
# What `tidings serve` loads for all of its roles, before any provider.
SERVER = "cli.process web.app web.api channels.worker planner.duties tracking.services"
IMPORT_SERVER = ["-c", "".join(f"import tidings.{name}\n" for name in SERVER.split())]
LIGHT = {
    "importing the client": ["-c", "import tidings.client"],
    "tidings --help": ["-m", "tidings", "--help"],
}
HALVED = {
    "tidings emit": ["-m", "tidings", "emit", "a.b", "--to", "ada", "--data", '{"n": 1}'],
    "tidings test": ["-m", "tidings", "test", "tidings/cli/starter"],
}


class Accepting(BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response(202)
        self.end_headers()
        self.wfile.write(b'{"id": "1", "status": "accepted"}')

    def log_message(self, *_):
        pass


def seconds(source, arguments, environ):
    """Of CPU: a command is one thread that hardly waits, and a busy machine disturbs this less."""
    command = [sys.executable, *arguments]
    process = subprocess.Popen(command, cwd=source, env=environ, stdout=subprocess.DEVNULL)
    _, status, used = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{' '.join(command)} failed in {source}")
    return used.ru_utime + used.ru_stime


def applying(sources, folder, rounds):
    """For each source, the medians of what `large_config` measures."""
    environ = {name: value for name, value in os.environ.items() if "TIDINGS_" not in name} | {
        "TIDINGS_SECRET_KEY": "a secret key for the benchmarks",
        "TIDINGS_PUBLIC_URL": "https://tidings.example.com",
        "TIDINGS_LOG_LEVEL": "error",
    }
    with ExitStack() as stack:
        appliers = []
        for number, source in enumerate(sources):
            postgres = stack.enter_context(Postgres(folder / f"postgres-{number}"))
            own = environ | {"TIDINGS_DATABASE_URL": postgres.url}
            appliers.append(stack.enter_context(large_config.serving(source, own)))
        turns = [[apply(turn) for apply in appliers] for turn in range(rounds + 1)]
    return [
        {name: median(each[name] for each in taken) for name in taken[0]}
        for taken in zip(*turns[1:], strict=True)
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=9, help="default: 9")
    parser.add_argument("--against", default="2c28ddf", help="default: the second release")
    options = parser.parse_args()
    api = HTTPServer(("127.0.0.1", 0), Accepting)
    threading.Thread(target=api.serve_forever, daemon=True).start()
    url = f"http://127.0.0.1:{api.server_port}"
    environ = os.environ | {"TIDINGS_URL": url, "TIDINGS_API_KEY": "key"}
    with tempfile.TemporaryDirectory() as old:
        archive = subprocess.check_output(["git", "archive", options.against, "tidings"], cwd=ROOT)
        subprocess.run(["tar", "-xC", old], input=archive, check=True)
        for source in (ROOT, Path(old)):
            compileall.compile_dir(source / "tidings", quiet=1)
        runs = {"server": (ROOT, IMPORT_SERVER)}
        runs |= {name: (ROOT, arguments) for name, arguments in (LIGHT | HALVED).items()}
        runs |= {f"old {name}": (old, arguments) for name, arguments in HALVED.items()}
        # In turns, so that a busy moment slows all alike. The first round only warms the caches.
        rounds = [
            {name: seconds(*run, environ) for name, run in runs.items()}
            for _ in range(options.rounds + 1)
        ]
        live, before = applying([ROOT, old], Path(old), min(options.rounds, 3))
    taken = {name: median(each[name] for each in rounds[1:]) * 1000 for name in runs}
    comparisons = [(name, "server", "importing the server", 1 / 3) for name in LIGHT]
    comparisons += [(name, f"old {name}", options.against, 1 / 2) for name in HALVED]
    missed = []
    for name, other, called, target in comparisons:
        ratio = taken[name] / taken[other]
        print(f"{name}: {taken[name]:.0f} ms, {ratio:.2f} of {called} ({taken[other]:.0f} ms)")
        missed += [name] * (ratio >= target)
    for name, what in {
        "here": "live where they were applied",
        "cpu": "CPU there",
        "elsewhere": "live in a second server",
    }.items():
        print(
            f"{large_config.RULES:,} mostly new rules, {what}: {live[name]:.2f} s, "
            f"{live[name] / before[name]:.2f} of {options.against} ({before[name]:.2f} s)"
        )
    missed += ["the large config"] * (live["here"] >= 2)
    if missed:
        sys.exit(f"Over the target: {', '.join(missed)}.")


if __name__ == "__main__":
    main()
