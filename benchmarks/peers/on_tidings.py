"""Tidings as shipped, with RabbitMQ. Only its processes and the provider's concurrency vary."""

from typing import NamedTuple


class Settings(NamedTuple):
    # Those of each `tidings serve`.
    roles: str
    # Its `--processes`.
    processes: int
    concurrency: int

    def __str__(self):
        forks = f" --processes {self.processes}" if self.processes > 1 else ""
        commands = " + ".join(f"serve --role {each}{forks}" for each in self.roles.split())
        return f"{commands}, with RabbitMQ and concurrency {self.concurrency}"


_EVERY_ROLE = "api,scheduler,worker"
_ALL = [
    *(Settings(_EVERY_ROLE, 2, concurrency) for concurrency in (256, 512, 1024)),
    Settings(_EVERY_ROLE, 3, 512),
    *(Settings("api scheduler worker worker", 1, concurrency) for concurrency in (512, 1024)),
    Settings("api,worker scheduler,worker", 1, 512),
]
SWEEP = {0: _ALL, 100: _ALL}
BEST = {0: Settings(_EVERY_ROLE, 2, 512), 100: Settings(_EVERY_ROLE, 2, 1024)}
