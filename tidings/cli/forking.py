"""The parent of `serve --processes`. It forks them, replaces any that ends, and does no work."""

import gc
import os
import select
import signal
import socket
import threading
import time
import traceback
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NoReturn

from tidings.model.errors import ServiceUnavailable, TidingsError
from tidings.telemetry.logs import log
from tidings.telemetry.siblings import Board, Seat, Siblings

_STOPS = (signal.SIGTERM, signal.SIGINT)
_FIRST_BACKOFF, _LONGEST_BACKOFF = 0.1, 10.0
# A process that ends sooner than this makes the next one wait twice as long.
_STEADY = 30.0
# With its parent gone, nobody would kill a process that cannot stop.
_ORPHANS_GRACE = 30.0

# Serves until SIGTERM. It calls its second argument once it has started.
Serve = Callable[[Siblings, Callable[[], None]], None]


@dataclass
class _Child:
    seat: Seat
    # Why it could not start, and whether that may pass.
    refusal: Board[tuple[str, bool] | None] = field(default_factory=lambda: Board(None))
    pid: int | None = None
    # When it was forked, or else when it will be.
    at: float = 0.0
    backoff: float = 0.0
    has_served: bool = False


class Parent:
    def __init__(self, count: int, listening: socket.socket, serve: Serve) -> None:
        self._children = [_Child(Seat(number)) for number in range(1, count + 1)]
        self._listening, self._serve = listening, serve
        self._stopping = False
        self._woken, self._wake = os.pipe()
        # Only the parent keeps the writing end, so the pipe ends with it, even by `kill -9`.
        self._lifeline, self._held = os.pipe()

    def run(self) -> None:
        """Until SIGTERM or Ctrl-C. Raises the error of a process that cannot start."""
        os.set_blocking(self._wake, False)
        signal.set_wakeup_fd(self._wake)
        signal.signal(signal.SIGCHLD, lambda *_: None)
        for number in _STOPS:
            signal.signal(number, self._ask_to_stop)
        # The collector writes to each object that it looks at, which would copy every page.
        gc.freeze()
        try:
            while not self._stopping:
                for child in self._children:
                    self._tend(child)
                waits = [max(0, c.at - time.monotonic()) for c in self._children if not c.pid]
                if select.select([self._woken], [], [], min(waits, default=None))[0]:
                    os.read(self._woken, 1024)
        finally:
            unclean = self._stop()
        if unclean:
            raise TidingsError("; ".join(unclean).capitalize() + ".")

    def _ask_to_stop(self, *_: object) -> None:
        self._stopping = True

    def _tend(self, child: _Child) -> None:
        if child.pid:
            ended, status = os.waitpid(child.pid, os.WNOHANG)
            if ended:
                self._ended(child, os.waitstatus_to_exitcode(status))
        elif child.at <= time.monotonic():
            child.refusal.write(None)
            # Python forgets a signal that reaches a new process before its first turn.
            signal.pthread_sigmask(signal.SIG_BLOCK, _STOPS)
            child.at, child.pid = time.monotonic(), os.fork()
            if not child.pid:
                self._become(child)
            signal.pthread_sigmask(signal.SIG_UNBLOCK, _STOPS)

    def _ended(self, child: _Child, code: int) -> None:
        seat, child.pid, refusal = child.seat, None, child.refusal.read()
        child.has_served |= seat.serving.read()
        seat.serving.write(False)
        if self._stopping:
            return
        cause, passing = refusal or (f"{seat.name.capitalize()} {_how(code)}.", True)
        # An outage that the others can sit out must not end them.
        if not (passing and child.has_served):
            raise TidingsError(cause)
        now = time.monotonic()
        doubled = 0 if now - child.at > _STEADY else child.backoff * 2
        child.backoff = min(max(doubled, _FIRST_BACKOFF), _LONGEST_BACKOFF)
        child.at = now + child.backoff
        log.error("replacing a process", process=seat.number, cause=cause, wait=child.backoff)

    def _stop(self) -> list[str]:
        """Each goes through its own stages, all at once. Says which of them did not end well."""
        self._listening.close()
        running = {child.pid: child.seat for child in self._children if child.pid}
        for pid in running:
            os.kill(pid, signal.SIGTERM)
            # A suspended one would never hear of it.
            os.kill(pid, signal.SIGCONT)
        codes = {pid: os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]) for pid in running}
        return [
            f"{running[pid].name} {_how(code)} while stopping"
            for pid, code in codes.items()
            # That is how one ends that had no event loop yet, or no longer.
            if code and -code not in _STOPS
        ]

    def _become(self, child: _Child) -> NoReturn:
        seat, code = child.seat, 1
        try:
            signal.set_wakeup_fd(-1)
            for number in (*_STOPS, signal.SIGCHLD):
                signal.signal(number, signal.SIG_DFL)
            signal.pthread_sigmask(signal.SIG_UNBLOCK, _STOPS)
            os.close(self._held)
            threading.Thread(target=self._end_with_parent, daemon=True).start()
            if not self._stopping:
                siblings = Siblings([each.seat for each in self._children], seat)
                self._serve(siblings, lambda: seat.serving.write(True))
            code = 0
        except TidingsError as error:
            child.refusal.write((str(error), isinstance(error, ServiceUnavailable)))
        except BaseException:
            traceback.print_exc()
            if not seat.serving.read():
                child.refusal.write((f"{seat.name.capitalize()} could not start.", False))
        finally:
            os._exit(code)

    def _end_with_parent(self) -> None:
        os.read(self._lifeline, 1)
        os.kill(os.getpid(), signal.SIGTERM)
        time.sleep(_ORPHANS_GRACE)
        os._exit(1)


def _how(code: int) -> str:
    return f"was killed by signal {-code}" if code < 0 else f"exited with {code}"
