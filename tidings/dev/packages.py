"""Programs from conda-forge, installed once into a cache folder."""

import os
import stat
import subprocess
import sys
from pathlib import Path

from tidings.dev.locks import try_lock
from tidings.model.errors import TidingsError

VERSIONS = {
    "postgresql": "18.6",
    "rabbitmq-server": "4.2.5",
    "mailpit": "1.30.1",
    "seaweedfs": "4.18",
    "docker-compose": "5.5.1",
    "kubernetes-helm": "4.2.0",
    "kubernetes-server": "1.34.3",
    "etcd": "3.4.16",
    "python": "3.12.15",
}

_LONGEST_INSTALL = 1800


def install(package: str) -> Path:
    """Install `package`, a key of VERSIONS, unless it is cached. Returns its `bin` folder."""
    version = VERSIONS[package]
    cache = cache_folder()
    prefix = cache / f"{package}-{version}"
    # Written last, so an interrupted install is never mistaken for a whole one.
    complete = prefix / ".complete"
    if complete.exists():
        return prefix / "bin"
    try:
        cache.mkdir(parents=True, exist_ok=True)
        cache.chmod(0o755)
        lock = try_lock(cache / "install.lock", patience=_LONGEST_INSTALL)
    except OSError as error:
        raise TidingsError(
            f"Cannot write to {cache}: {error.strerror}. Set XDG_CACHE_HOME to another folder."
        ) from error
    if lock is None:
        raise TidingsError(f"Another process has been installing into {cache} for too long.")
    with lock:
        if not complete.exists():
            print(f"Installing {package} {version} from conda-forge (once)", file=sys.stderr)
            _download(f"{package}=={version}", prefix, lock.fileno())
            complete.touch()
    return prefix / "bin"


def cache_folder() -> Path:
    chosen = Path(os.environ.get("XDG_CACHE_HOME", ""))
    base = chosen if chosen.is_absolute() else Path.home() / ".cache"
    # PostgreSQL refuses to run as root, and another user cannot load it from a closed home.
    if os.geteuid() == 0 and not open_to_others(base):
        base = Path("/var/cache")
    return base / "tidings"


def open_to_others(folder: Path) -> bool:
    """Whether any user may pass through every existing folder down to this one."""
    folder = folder.resolve()
    return all(
        step.stat().st_mode & stat.S_IXOTH for step in (folder, *folder.parents) if step.exists()
    )


def _download(spec: str, prefix: Path, lock: int) -> None:
    # In a process of its own: the solver's threads and memory end with it.
    installer = subprocess.run(
        [sys.executable, "-P", Path(__file__).with_name("installer.py"), spec, prefix],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        text=True,
        umask=0o022,
        pass_fds=[lock],
    )
    if installer.returncode != 0:
        raise TidingsError(
            f"Could not install {spec} from conda-forge: {installer.stdout.strip()} "
            "(behind a proxy, set HTTPS_PROXY and SSL_CERT_FILE)"
        )
