"""`tidings --help` and importing the client. The target: under a third of importing the server."""

import argparse
import subprocess
import sys
import time
from statistics import median

# What `tidings serve` loads for all of its roles, before any provider.
SERVER = "cli.process web.app web.api channels.worker planner.duties tracking.services"
COMMANDS = {
    "importing the server": [
        "-c",
        "".join(f"import tidings.{name}\n" for name in SERVER.split())
        + "tidings.web.routes.routers()",
    ],
    "importing the client": ["-c", "import tidings.client"],
    "tidings --help": ["-m", "tidings", "--help"],
}


def seconds(arguments):
    began = time.perf_counter()
    subprocess.run([sys.executable, *arguments], check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - began


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=9, help="default: 9")
    # In turns, so that a busy moment slows all alike. The first round only warms the caches.
    rounds = [list(map(seconds, COMMANDS.values())) for _ in range(parser.parse_args().rounds + 1)]
    medians = [median(column) for column in zip(*rounds[1:], strict=True)]
    for name, taken in zip(COMMANDS, medians, strict=True):
        print(f"{name}: {taken * 1000:.0f} ms, {taken / medians[0]:.2f} of the server's time")
    if max(medians[1:]) >= medians[0] / 3:
        sys.exit("That is over a third.")


if __name__ == "__main__":
    main()
