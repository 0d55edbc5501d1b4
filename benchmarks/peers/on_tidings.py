"""Tidings as shipped. Only the number of processes and the provider's concurrency vary."""

from typing import NamedTuple


class Settings(NamedTuple):
    # Those of each process.
    roles: str
    concurrency: int


_TWO_WORKERS = "api scheduler worker worker"
_ALL = [
    *(Settings(_TWO_WORKERS, concurrency) for concurrency in (256, 512, 1024)),
    Settings("api,worker scheduler,worker", 512),
]
SWEEP = {0: _ALL, 100: _ALL}
BEST = {0: Settings(_TWO_WORKERS, 512), 100: Settings(_TWO_WORKERS, 1024)}
