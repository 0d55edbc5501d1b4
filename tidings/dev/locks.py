"""File locks. The kernel frees them when their holders die, so none is ever stale."""

import fcntl
import time
from pathlib import Path
from typing import TextIO


def try_lock(path: Path, *, patience: float = 0) -> TextIO | None:
    """Lock `path` until the returned file is closed; None if it is held after `patience` s."""
    file = path.open("a+")
    deadline = time.monotonic() + patience
    while True:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            if time.monotonic() >= deadline:
                file.close()
                return None
            time.sleep(0.02)
        else:
            return file


def sign(lock: TextIO, pid: int) -> None:
    """Note in a held lock which process it stands for."""
    lock.truncate(0)
    lock.write(str(pid))
    lock.flush()


def holder(path: Path) -> int | None:
    text = path.read_text()
    return int(text) if text.isdigit() else None
