"""Files in a real S3 store, which checks signatures."""

import asyncio
import json
import random
import signal
from pathlib import Path

import httpx
import pytest

from tests.cli.test_doctor import said
from tests.support.files import KEYS, PDF, attached, bucket_settings, offer, put, refusal
from tests.support.pipeline import running
from tests.support.wait import eventually
from tests.tracking.shop import ADA, Shop
from tidings.client import AsyncClient
from tidings.dev.child import Command
from tidings.dev.server import HOST, Server


class SeaweedFs(Server):
    title = "SeaweedFS"
    package = "seaweedfs"
    # A clean stop takes it many seconds.
    stop_signal = signal.SIGKILL

    def url(self, part):
        return f"http://{HOST}:{self._ports[f'{part}.port']}"

    def remove_sockets(self):
        """No option moves these out of /tmp."""
        for name, port in self._ports.items():
            part = name.partition(".")[0]
            Path(f"/tmp/seaweedfs-{part}-grpc-{port}.sock").unlink(missing_ok=True)

    def _prepare(self):
        keys = dict(zip(("accessKey", "secretKey"), KEYS.values(), strict=True))
        user = {"name": "tidings", "credentials": [keys], "actions": ["Read", "Write", "List"]}
        (self.folder / "s3.json").write_text(json.dumps({"identities": [user]}))
        parts = ("master", "volume", "filer", "s3")
        ports = [f"{part}.{kind}" for part in parts for kind in ("port", "port.grpc")]
        options = f"""-dir=. -ip={HOST} -ip.bind={HOST} -s3 -s3.config=s3.json -s3.port.iceberg=0
            -master.peers=none -master.telemetry=false -master.volumeSizeLimitMB=16
            -volume.max=32 -volume.minFreeSpace=0
            -filer.localSocket=filer.sock -s3.localSocket=s3.sock"""
        chosen = [f"-{name}={self._choose_port(name)}" for name in ports]
        return Command([self._program("weed"), "server", *options.split(), *chosen], self.folder)

    def _ready(self):
        """Making the bucket's folder makes the bucket."""
        with httpx.Client(trust_env=False) as http:
            try:
                http.get(self.url("s3"))
                return http.put(f"{self.url('filer')}/buckets/mail/ready", content=PDF).is_success
            except httpx.TransportError:
                return False


@pytest.fixture
def store(tmp_path):
    with SeaweedFs(tmp_path / "store") as server:
        yield server
    server.remove_sockets()


async def test_a_file_goes_straight_to_the_store_and_from_there_into_mail(store, migrated_url):
    async def stored(id):
        async with httpx.AsyncClient(trust_env=False) as http:
            return (await http.head(f"{store.url('filer')}/buckets/mail/our files/{id}")).is_success

    settings = bucket_settings(store.url("s3"), "s3://mail/our files")
    async with running(migrated_url, roles=("api", "scheduler"), **settings) as api:
        shop, large = await Shop.open(api, "smtp"), random.Random(1).randbytes(2 << 20)
        await api.process(["worker"])
        async with AsyncClient(api.url, api.key) as client:
            id = await client.upload_file("large.bin", large)
        assert (await shop.send(attachments=[{"file": id}]))["status"] == "sent"
        assert attached(shop.out.received[0]) == {"large.bin": large}

        offered = await offer(api)
        file = {"file": offered["id"]}
        assert offered["upload"]["url"].startswith(store.url("s3"))
        assert (await put(offered, PDF + b"!")).status_code == 403
        assert "have not been uploaded" in await refusal(api, file)
        assert [(await put(offered, each)).status_code for each in (PDF, PDF)] == [200, 412]
        assert not (await put(offered, PDF.upper())).is_success

        # Whether or not the store looks at the checksum.
        forged = await offer(api)
        await put(forged, PDF.upper())
        assert "attachments[0].file" in await refusal(api, {"file": forged["id"]})

        assert await stored(id)
        await api.call("DELETE", "/v1/recipients/ada")

        async def deleted():
            return not await stored(id)

        await eventually(deleted)

        await asyncio.to_thread(store.kill)
        await api.emit("news", to=ADA, attachments=[file])
        [waiting] = await api.wait_for(reason="file_unavailable")
        assert (waiting["status"], waiting["attempts"]) == ("scheduled", 0)
        assert (await shop.send())["status"] == "sent"


async def test_the_doctor_finds_a_wrong_bucket_or_key(store):
    async def verdict(**changes):
        usual = KEYS | {"AWS_ENDPOINT_URL": store.url("s3"), "files_url": "s3://mail/files"}
        return (await said(**usual | changes))["bucket"]

    assert (await verdict()).startswith("ok")
    assert "NoSuchBucket" in await verdict(files_url="s3://other")
    assert "SignatureDoesNotMatch" in await verdict(AWS_SECRET_ACCESS_KEY="hunter2")
