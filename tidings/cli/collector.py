"""The garbage collector's settings."""

import atexit
import gc


def spare_the_start() -> None:
    """Imports make many objects and little garbage, and a process that ends needs no search."""
    gc.set_threshold(500_000)
    atexit.register(gc.freeze)


def tune_collector() -> None:
    """Call it once loaded. What exists by then lives for ever, and batches make few cycles."""
    gc.freeze()
    gc.set_threshold(50_000, 20, 20)
