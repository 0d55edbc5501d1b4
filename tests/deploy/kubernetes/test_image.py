import asyncio

import httpx
import pytest

from tests.deploy.kubernetes.helm import rendered
from tests.support.pipeline import SECRET_KEY
from tests.support.wait import eventually
from tidings.dev.server import HOST, free_port

pytestmark = pytest.mark.timeout(600)


def test_the_image_has_the_extras(image):
    done = image.run("python", "-c", "import apprise, botocore, opentelemetry.sdk")
    assert done.returncode == 0, done.stderr


def test_the_chart_runs_it_as_its_own_user(image):
    pod = rendered()["Deployment", "api"]["spec"]["template"]["spec"]
    assert pod["securityContext"]["runAsUser"] == int(image.user)


async def test_its_default_command_serves_and_stops_cleanly(image, migrated_url):
    port = str(free_port())
    local = {"0.0.0.0": HOST, "8000": port}
    process = await asyncio.create_subprocess_exec(
        *image.entrypoint,
        *(local.get(word, word) for word in image.cmd),
        env=image.env | {"TIDINGS_DATABASE_URL": migrated_url, "TIDINGS_SECRET_KEY": SECRET_KEY},
        cwd=image.folder,
    )
    try:
        async with httpx.AsyncClient(base_url=f"http://{HOST}:{port}", trust_env=False) as http:

            async def ready():
                try:
                    return (await http.get("/readyz")).is_success
                except httpx.TransportError:
                    return False

            await eventually(ready, timeout=120)
            # These need files of the package that are not Python.
            for path in "/static/inbox.js", "/console":
                assert (await http.get(path)).status_code in (200, 303, 401), path
    finally:
        process.terminate()
        code = await process.wait()
    assert code == 0
