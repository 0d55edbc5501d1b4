"""The Dockerfile's instructions, carried out in a folder in place of a container."""

import json
import os
import shlex
import shutil
import subprocess
import sys
from dataclasses import dataclass, field, replace
from pathlib import Path

from tidings.db import schema

ROOT = Path(__file__).parents[3]
PREFIX = "/opt/tidings"


@dataclass
class Image:
    folder: Path
    # Nothing else of the tests' environment reaches it.
    env: dict = field(default_factory=lambda: {"AWS_EC2_METADATA_DISABLED": "true"})
    entrypoint: list = field(default_factory=list)
    cmd: list = field(default_factory=list)
    user: str = "root"

    def run(self, *command, **env):
        return subprocess.run(
            command, env=self.env | env, cwd=self.folder, capture_output=True, text=True
        )

    def next_release(self):
        """The same with one more migration, which is what makes an upgrade."""
        [package] = self.folder.glob("opt/tidings/lib/*/site-packages/tidings")
        newer = shutil.copytree(package, self.folder / "next/tidings")
        (newer / f"db/migrations/versions/{int(schema.HEAD) + 1:04}_next.sql").touch()
        return replace(self, env=self.env | {"PYTHONPATH": str(newer.parent)})


def build(folder):
    image, source, prefix = Image(folder), folder / "source", f"{folder}{PREFIX}"
    source.mkdir()
    admitted = (ROOT / ".dockerignore").read_text().split()
    for line in (ROOT / "Dockerfile").read_text().replace("\\\n", "").splitlines():
        match line.replace(PREFIX, prefix).partition(" ")[::2]:
            case "COPY", rest if rest.startswith("--from"):
                assert rest.split()[1:] == [prefix, prefix], "an environment cannot be moved"
            case "COPY", rest:
                *names, target = rest.split()
                for name in names:
                    assert f"!{name}" in admitted, f".dockerignore leaves out {name}"
                    if (ROOT / name).is_dir():
                        without = shutil.ignore_patterns("__pycache__")
                        shutil.copytree(ROOT / name, source / target, ignore=without)
                    else:
                        shutil.copy(ROOT / name, source / target)
            # Only useradd is left out, since it would change this machine.
            case "RUN", rest if not rest.startswith("useradd "):
                _run(rest, source)
            case "ENV", rest:
                pairs = shlex.split(rest.replace("$PATH", os.defpath))
                image.env |= dict(pair.split("=", 1) for pair in pairs)
            case "ENTRYPOINT" | "CMD" as word, rest:
                setattr(image, word.lower(), json.loads(rest))
            case "USER", rest:
                image.user = rest
            case word, _:
                assert word in ("FROM", "WORKDIR", "RUN", "EXPOSE", "#", ""), line
    shutil.rmtree(source)
    return image


def _run(command, source):
    env = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    env["PATH"] = f"{Path(sys.executable).parent}:{env['PATH']}"
    # Compiling every library takes longer than the rest together.
    env["PIP_COMPILE"] = "false"
    done = subprocess.run(command, shell=True, cwd=source, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
