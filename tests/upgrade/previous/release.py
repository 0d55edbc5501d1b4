"""The earlier releases, installed from this repository's history with the libraries they pinned."""

import re
import subprocess
import sys
from pathlib import Path

FIRST = "c12d0ac"
LATER = {"second": "2c28ddf", "third": "8a90129"}
ROOT = Path(__file__).parents[3]
HOME = ROOT / ".venv" / "releases"


def install(commit=FIRST):
    """The path of its Python. Only the first call installs anything."""
    home = HOME / commit
    source, python = home / "source", home / "venv/bin/python"
    if not (home / "installed").exists():
        archive = subprocess.run(["git", "-C", ROOT, "archive", commit], capture_output=True)
        if archive.returncode:
            raise RuntimeError(f"This clone lacks commit {commit}; run `git fetch --unshallow`.")
        source.mkdir(parents=True, exist_ok=True)
        subprocess.run(["tar", "-xC", source], input=archive.stdout, check=True)
        subprocess.run([sys.executable, "-m", "venv", "--clear", home / "venv"], check=True)
        pip = [python, "-I", "-m", "pip", "install", "--quiet", "--disable-pip-version-check"]
        subprocess.run([*pip, "-c", source / "constraints.txt", f"{source}[apprise]"], check=True)
        (home / "installed").touch()
    return python


def plug_in(folder):
    """Puts the provider `file` of the first release's manual in `folder`, as pip would."""
    page = (HOME / FIRST / "source/docs/providers.md").read_text()
    [code] = re.findall(r"(?ms)^```python\n(# tidings_file\.py\n.*?)^```", page)
    (folder / "tidings_file.py").write_text(code)
    (info := folder / "tidings_file-1.dist-info").mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: tidings-file\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[tidings.providers]\nfile = tidings_file:FileProvider")
    return folder


if __name__ == "__main__":
    for each in (FIRST, *LATER.values()):
        install(each)
