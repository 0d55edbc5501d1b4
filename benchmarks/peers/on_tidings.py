"""Tidings as shipped. Only the number of processes and the provider's concurrency vary."""

_TWO_WORKERS = "api scheduler worker worker"
# The roles of each process, and the concurrency of each worker.
SWEEP = [(_TWO_WORKERS, 256), (_TWO_WORKERS, 512), ("api,worker scheduler,worker", 512)]
BEST = {0: (_TWO_WORKERS, 512), 100: (_TWO_WORKERS, 512)}
