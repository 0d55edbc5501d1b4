"""The garbage collector's settings for a process that serves."""

import gc


def tune_collector() -> None:
    """Call it once loaded. What exists by then lives for ever, and batches make few cycles."""
    gc.freeze()
    gc.set_threshold(50_000, 20, 20)
