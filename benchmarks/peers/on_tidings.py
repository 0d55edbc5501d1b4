"""Tidings as shipped. Only the number of processes and the provider's concurrency vary."""

# The roles of each process, and the concurrency of each worker.
SWEEP = [
    (roles, concurrency)
    for roles in (
        "api scheduler worker",
        "api scheduler worker worker",
        "api,worker scheduler,worker",
    )
    for concurrency in (512, 1024)
]
BEST = {0: ("api scheduler worker", 512), 100: ("api scheduler worker", 1024)}
