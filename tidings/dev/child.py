"""A server process that cannot outlive the process that started it."""

import fcntl
import os
import pwd
import signal
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from tidings.dev.locks import holder, sign, try_lock
from tidings.model.errors import TidingsError

_GRACE = 20

# Its input ends when we do, even by `kill -9`. CONT reaches a server that was left frozen.
_WATCHDOG = 'read -r _ || { kill -s "$1" -- "-$2"; kill -s CONT -- "-$2"; }'


@dataclass(frozen=True, slots=True)
class Command:
    args: Sequence[str | Path]
    cwd: Path
    env: Mapping[str, str] = field(default_factory=dict)
    user: pwd.struct_passwd | None = None

    def run(self, stdin: str = "") -> str:
        """Run to the end and return the output."""
        done = subprocess.run(
            self.args, input=stdin, capture_output=True, text=True, **self.options()
        )
        if done.returncode != 0:
            said = " ".join((done.stderr or done.stdout).split())
            raise TidingsError(f"{Path(self.args[0]).name} failed: {said}")
        return str(done.stdout)

    def options(self) -> dict[str, Any]:
        options: dict[str, Any] = {
            "cwd": self.cwd,
            # Nothing is inherited: the user's PG* or RABBITMQ_* are meant for other servers.
            "env": {
                "PATH": os.pathsep.join([str(Path(self.args[0]).parent), os.environ["PATH"]]),
                "LANG": "C.UTF-8",
                **self.env,
            },
            # Ctrl-C must reach only us, so that things stop in order.
            "start_new_session": True,
        }
        if self.user:
            options |= {"user": self.user.pw_uid, "group": self.user.pw_gid, "extra_groups": []}
        return options


class Child:
    """Runs `command`. It and its forks inherit a lock, which is free once all of them are gone."""

    def __init__(
        self, command: Command, stop_signal: signal.Signals, pid_file: Path, log: Path
    ) -> None:
        self._stop_signal = stop_signal
        self._pid_file = pid_file
        with pid_file.open("a") as lock, log.open("w") as output:
            fcntl.flock(lock, fcntl.LOCK_EX)
            self._process = subprocess.Popen(
                command.args,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                pass_fds=[lock.fileno()],
                **command.options(),
            )
            sign(lock, self.pid)
        self._watchdog = subprocess.Popen(
            ["/bin/sh", "-c", _WATCHDOG, "watchdog", self._stop_signal.name[3:], str(self.pid)],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )

    @property
    def pid(self) -> int:
        return self._process.pid

    @property
    def running(self) -> bool:
        return self._process.poll() is None

    def stop(self) -> None:
        self._process.send_signal(self._stop_signal)
        self._process.send_signal(signal.SIGCONT)
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(_GRACE)
        self.kill()

    def kill(self) -> None:
        if self.running:
            _signal_group(self.pid, signal.SIGKILL)
        self._process.wait()
        self._watchdog.communicate(b"\n")
        _vacated(self._pid_file, _GRACE)


def evict(pid_file: Path, stop_signal: signal.Signals) -> None:
    """End any server of an earlier run that still holds `pid_file`."""
    if _vacated(pid_file, 0):
        return
    for how in (stop_signal, signal.SIGKILL):
        if pid := holder(pid_file):
            _signal_group(pid, how)
        if _vacated(pid_file, _GRACE):
            return
    raise TidingsError(f"A server from an earlier run still holds {pid_file}. End it, then retry.")


def _vacated(pid_file: Path, patience: float) -> bool:
    if not pid_file.exists():
        return True
    if lock := try_lock(pid_file, patience=patience):
        lock.close()
    return lock is not None


def _signal_group(pid: int, how: signal.Signals) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(pid, how)
