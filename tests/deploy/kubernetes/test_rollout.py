"""One release's life on a real control plane, with its pods as plain processes."""

import asyncio
import json
from contextlib import AsyncExitStack
from functools import partial

import httpx
import psycopg
import pytest

from tests.deploy.kubernetes.control_plane import control_plane
from tests.deploy.kubernetes.helm import CHART, LEAST, helm
from tests.deploy.kubernetes.node import PATIENCE, Node
from tests.support.pipeline import SECRET_KEY, Api
from tests.support.wait import eventually
from tidings.db import schema
from tidings.dev.server import HOST, free_port
from tidings.testing import stand_in_for
from tidings.testing.wire import serve_http1

ROLES = ("api", "scheduler", "worker")
VALUES = LEAST | {
    "env": {
        "TIDINGS_DATABASE_URL": {"secretKeyRef": {"name": "postgres", "key": "uri"}},
        "POD_IP": {"fieldRef": {"fieldPath": "status.podIP"}},
    },
    "listen": {"host": "$(POD_IP)", "port": free_port()},
    "api": {"replicas": 1, "drainSeconds": 1},
    "scheduler": {"replicas": 1},
    "worker": {"replicas": 1, "terminationGracePeriodSeconds": PATIENCE},
    "jobs": {"backoffLimit": 0},
    "config": {"volume": {"configMap": {"name": "notifications"}}},
    "ingress": {"enabled": True, "className": "any", "tlsSecret": "certificate"},
    "monitoring": {"dashboard": True},
}


class Shop(Api):
    """The namespace `shop`, whose provider answers each call only once `answer` is set."""

    async def open(self, stack, folder, images, database_url, amqp_url):
        self.database_url, self.answer = database_url, asyncio.Event()
        self.kubernetes = await stack.enter_async_context(control_plane(folder / "control"))
        self.hooks = await stack.enter_async_context(stand_in_for("sendgrid")())
        port = await stack.enter_async_context(serve_http1(self._held, 0))
        stack.callback(self.answer.set)
        provider = self.hooks.config() | {"base_url": "${MAIL_URL}", "timeout": f"{PATIENCE}s"}
        config = {
            "providers": {"mail": provider},
            "channels": {"email": {"providers": ["mail"]}},
            "rules": {"ping": {"event": "ping", "steps": [{"send": "email"}]}},
            "templates": {"ping": {"title": "Ping", "body": "Hello"}},
        }
        secrets = {
            "TIDINGS_SECRET_KEY": SECRET_KEY,
            "TIDINGS_AMQP_URL": amqp_url,
            "MAIL_URL": f"http://{HOST}:{port}",
        }
        # The API server then refuses any pod that is not hardened.
        restricted = {"pod-security.kubernetes.io/enforce": "restricted"}
        post = partial(self.kubernetes.call, "POST")
        await post("/api/v1/namespaces", {"metadata": {"name": "shop", "labels": restricted}})
        self.node = Node(self.kubernetes, "shop", images, folder / "node")
        for kind, name, content in [
            ("secrets", "tidings", {"stringData": secrets}),
            ("secrets", "postgres", {"stringData": {"uri": database_url}}),
            ("configmaps", "notifications", {"data": {"tidings.json": json.dumps(config)}}),
        ]:
            await post(f"{self.node.core}/{kind}", {"metadata": {"name": name}} | content)
        await stack.enter_async_context(self.node.running())
        stack.callback(lambda: print(self.node.logs()))
        self.http = await stack.enter_async_context(httpx.AsyncClient(trust_env=False, timeout=60))
        return self

    async def _held(self, request):
        reply = await self.hooks.handle(request)
        await self.answer.wait()
        return reply

    async def helm(self, *arguments, values=None):
        options = "--namespace=shop", f"--timeout={PATIENCE}s"
        kubeconfig = self.kubernetes.kubeconfig
        return await asyncio.to_thread(
            helm, *arguments, *options, values=values, kubeconfig=kubeconfig
        )

    async def connect(self):
        self.http.base_url = f"http://{(await self.node.services())['tidings-api:80']}"

    async def tidings(self, image, *arguments):
        env = {"TIDINGS_DATABASE_URL": self.database_url}
        done = await asyncio.to_thread(image.run, *image.entrypoint, *arguments, **env)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    def sql(self, query):
        with psycopg.connect(self.database_url) as connection:
            return connection.execute(query).fetchall()


@pytest.mark.timeout(900)
async def test_a_release_is_installed_upgraded_and_finished(
    image, database_url, amqp_url, tmp_path
):
    images = {"tidings:1": image, "tidings:2": image.next_release()}
    async with AsyncExitStack() as stack:
        shop = await Shop().open(stack, tmp_path, images, database_url, amqp_url)
        node = shop.node

        done = await shop.helm("install", "tidings", CHART, values=VALUES)
        assert done.returncode == 0, done.stderr
        assert shop.sql("SELECT name FROM api_keys WHERE revoked_at IS NULL") == []
        budgets = await shop.kubernetes.items("/apis/policy/v1/poddisruptionbudgets")
        assert [each["status"]["expectedPods"] for each in budgets] == [1, 1, 1]
        old = [pod for role in ROLES for pod in node.of(role)]
        key = await shop.tidings(image, "keys", "create")
        shop.http.headers["Authorization"] = f"Bearer {key}"
        await shop.connect()
        event = await shop.emit(to={"email": "ada@example.com"})
        await eventually(lambda: shop.hooks.received, PATIENCE)

        # The old worker is in a call, so it outlasts the rollout.
        newer = {"image": {"repository": "tidings", "tag": "2"}, "finishUpgrade": "2", "config": {}}
        upgrade = asyncio.create_task(shop.helm("upgrade", "tidings", CHART, values=VALUES | newer))
        waiting = f"Waiting for the old pod {old[-1].name} to end."
        await eventually(
            lambda: upgrade.done() or any(waiting in p.log.read_text() for p in node.of("finish")),
            PATIENCE,
        )
        assert not upgrade.done(), upgrade.result()
        # The command that a rollback begins with.
        await shop.tidings(image, "migrate")
        assert shop.sql("SELECT version_num FROM tidings_schema") == [(schema.HEAD,)]

        shop.answer.set()
        done = await upgrade
        assert done.returncode == 0, done.stderr
        assert "`helm rollback` to an earlier release" in done.stdout
        assert shop.sql("SELECT version_num FROM tidings_schema") > [(schema.HEAD,)]
        assert [pod.exit_code for pod in old] == [0, 0, 0]
        await shop.connect()
        for id in event, await shop.emit(to={"email": "ada@example.com"}):
            [delivery] = (await shop.finished(id))["deliveries"]
            assert (delivery["status"], delivery["attempts"]) == ("sent", 1)

        serving = [pod for pod in node.pods.values() if pod.ready]
        done = await shop.helm("rollback", "tidings", "1")
        assert done.returncode != 0
        assert "Run the newer release" in node.of("migrate")[-1].log.read_text()
        deployments = await shop.kubernetes.items("/apis/apps/v1/deployments")
        assert [each["metadata"]["generation"] for each in deployments] == [2, 2, 2]
        assert [await pod.answers("readinessProbe") for pod in serving] == [True] * 3
        # In a container, it could not have written there.
        assert list(node.home.iterdir()) == []
