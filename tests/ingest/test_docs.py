"""The examples of the pages on ways in, run in the order they are read."""

import asyncio
import os
import re
import sys
from pathlib import Path

import psycopg
import pytest

from tidings.client.api import Api

DOCS = Path(__file__).parents[2] / "docs"
DJANGO = """
import os, django.conf, sqlalchemy
url = sqlalchemy.make_url(os.environ["APP_DATABASE_URL"])
django.conf.settings.configure(DATABASES={"default": {
    "ENGINE": "django.db.backends.postgresql", "NAME": url.database, "USER": url.username,
    "PASSWORD": url.password, "HOST": url.host, "PORT": url.port}})
"""


async def follow(page, api, folder, app_url=""):
    environ = os.environ | {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "TIDINGS_URL": api.url,
        "TIDINGS_API_KEY": api.key,
        "APP_DATABASE_URL": re.sub(r"^\w+", "postgresql+psycopg", app_url),
        "no_proxy": "127.0.0.1",
    }
    text = (DOCS / page).read_text()
    files = iter(re.findall(r"With this\sin `(.*?)`", text))
    for language, code in re.findall(r"```(\w+)\n(.*?)```", text, re.DOTALL):
        if language == "csv":
            (folder / next(files)).write_text(code)
            continue
        if language == "sql":
            with psycopg.connect(app_url) as connection:
                connection.execute(code)
            continue
        if language == "sh":
            command = ["sh", "-ec", code]
        elif "def test_" in code:
            (folder / "test_example.py").write_text(code)
            environ["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
            command = [sys.executable, "-m", "pytest", "test_example.py"]
        else:
            command = [sys.executable, "-c", (DJANGO if "django" in code else "") + code]
        process = await asyncio.create_subprocess_exec(
            *command, env=environ, cwd=folder, stdout=-1, stderr=asyncio.subprocess.STDOUT
        )
        output, _ = await process.communicate()
        assert process.returncode == 0, f"{code}\n{output.decode()}"


@pytest.mark.slow
async def test_the_python_and_outbox_pages(api, tmp_path, database_url):
    await follow("python.md", api, tmp_path)
    await follow("outbox.md", api, tmp_path, database_url)
    assert [type for (type,) in await api.sql("SELECT type FROM events ORDER BY seq")] == [
        *("order.shipped", "cart.abandoned", "order.shipped", "comment.added"),
        *("order.placed", "order.paid", "order.packed"),
    ]


@pytest.mark.slow
async def test_the_import_and_ingest_pages(api, tmp_path):
    await follow("imports.md", api, tmp_path)
    await follow("ingest.md", api, tmp_path)
    assert (await api.call("GET", "/v1/recipients/007"))["phone"] == "+12025550143"
    assert len((await api.call("GET", "/v1/suppressions"))["items"]) == 2
    assert len((await api.call("GET", "/v1/recipients?tenant=acme"))["items"]) == 2
    assert (await api.event("ship-1042"))["data"] == {"order_id": 1042}


def test_every_method_of_the_client_is_listed():
    page = (DOCS / "python.md").read_text()
    assert [name for name in dir(Api) if name[0] != "_" and f"`{name}`" not in page] == []
