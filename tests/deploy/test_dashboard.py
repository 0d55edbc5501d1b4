import json
import re
import signal
from pathlib import Path

import httpx
import pytest

from tests.support.pipeline import running
from tests.support.wait import eventually
from tests.tracking.shop import Shop
from tidings.dev.child import Child, Command
from tidings.dev.server import HOST, free_port
from tidings.model.outcomes import ReceiptKind

DASHBOARD = json.loads((Path(__file__).parents[2] / "deploy/dashboard.json").read_text())
TARGETS = [target for panel in DASHBOARD["panels"] for target in panel.get("targets", ())]


@pytest.fixture
async def pipeline(migrated_url):
    async with running(migrated_url) as started:
        yield started


@pytest.fixture
async def prometheus(program, pipeline, tmp_path):
    """Asks a real Prometheus, which scrapes the pipeline, for a query's series."""
    job = {"job_name": "shop", "static_configs": [{"targets": [pipeline.url.partition("//")[2]]}]}
    config = {"global": {"scrape_interval": "1s"}, "scrape_configs": [job]}
    (tmp_path / "prometheus.yml").write_text(json.dumps(config))
    address = f"{HOST}:{free_port()}"
    options = "--config.file=prometheus.yml", "--storage.tsdb.path=data"
    arguments = [program("prometheus", "prometheus"), f"--web.listen-address={address}", *options]
    child = Child(Command(arguments, tmp_path), signal.SIGKILL, tmp_path / "pid", tmp_path / "log")
    http = httpx.AsyncClient(base_url=f"http://{address}", trust_env=False, timeout=30)

    async def ask(query):
        try:
            answer = await http.get("/api/v1/query", params={"query": query})
        except httpx.TransportError:
            return []
        assert answer.status_code in (200, 503), answer.text
        return answer.json()["data"]["result"] if answer.is_success else []

    yield ask
    await http.aclose()
    child.kill()


async def test_every_query_has_data_and_the_labels_of_its_legend(pipeline, prometheus):
    budget = {"email": {"budget": {"amount": 100, "per": "1d"}}}
    shop = await Shop.open(pipeline, channels=budget, providers={"out": {"price": {"default": 1}}})

    async def traffic():
        await shop.send()
        await shop.report(ReceiptKind.DELIVERED)
        await pipeline.http.post(shop.receipt_url, content=b"unsigned")

    # A rate needs a scrape before the change that it shows.
    await traffic()
    await eventually(lambda: prometheus("tidings_receipt_seconds_count"), timeout=90)
    await traffic()

    for target in TARGETS:
        query = target["expr"].replace("$job", "shop").replace("$__rate_interval", "5m")
        assert query.count('job=~"shop"') == query.count("tidings_"), query

        async def numbers(query=query):
            return [each for each in await prometheus(query) if each["value"][1] != "NaN"]

        numbers.__qualname__ = query
        labels = {label for each in await eventually(numbers) for label in each["metric"]}
        assert set(re.findall(r"\{\{(\w+)\}\}", target.get("legendFormat", ""))) == labels, query

    _, installation = DASHBOARD["templating"]["list"]
    metric, label = re.fullmatch(r"label_values\((\w+), (\w+)\)", installation["query"]).groups()
    assert [each["metric"][label] for each in await prometheus(metric)] == ["shop"]
