"""The script that solves and installs one conda-forge package: `installer.py SPEC PREFIX`."""

import asyncio
import os
import shutil
import sys
from pathlib import Path

import rattler


async def _install(spec: str, prefix: Path) -> None:
    downloads = prefix.parent / "downloads"
    client = rattler.Client.default_client()
    records = await rattler.solve(
        ["conda-forge"],
        [spec],
        gateway=rattler.Gateway(cache_dir=downloads / "index", client=client, show_progress=True),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    shutil.rmtree(prefix, ignore_errors=True)
    await rattler.install(records, prefix, cache_dir=downloads / "packages", client=client)


if __name__ == "__main__":
    status = 1
    try:
        asyncio.run(_install(sys.argv[1], Path(sys.argv[2])))
        status = 0
    except (Exception, KeyboardInterrupt) as error:
        print(" ".join(str(error).split()) or "interrupted", flush=True)
    # rattler's native threads may still be running, and must not meet a half-closed interpreter.
    os._exit(status)
