import os
import re
import subprocess
from pathlib import Path

from tests.support.pipeline import running
from tidings.dev.packages import install
from tidings.model.keys import NO_TENANT, Member

MANUAL = (Path(__file__).parents[2] / "docs/operations.md").read_text()


async def test_pending_work_and_links_survive_the_manuals_backup_and_restore(
    migrated_url, database_url, tmp_path
):
    async with running(migrated_url, roles=["api"]) as before:
        id = await before.emit(delay="1h")
        token = before.runtime.links.preferences(Member(NO_TENANT, "ada")).rpartition("/")[2]

    [commands] = re.findall(r"```sh\n(pg_dump.*?)```", MANUAL, re.S)
    environ = {
        "PATH": f"{install('postgresql')}{os.pathsep}{os.environ['PATH']}",
        "TIDINGS_DATABASE_URL": migrated_url,
        "EMPTY_DATABASE_URL": database_url,
    }
    subprocess.run(["sh", "-ec", commands], cwd=tmp_path, env=environ, check=True)

    async with running(database_url) as after:
        assert after.runtime.links.read_preferences(token) == Member(NO_TENANT, "ada")
        await after.call("PATCH", f"/v1/events/{id}", {"delay": "0s"})
        assert (await after.finished(id))["counts"]["delivered"] == 1
