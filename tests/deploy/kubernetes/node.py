"""A stand-in for a node: runs one namespace's pods as plain processes, from their specs alone.

Each pod has a loopback address of its own. A mount's path, and a service's name, are replaced
in its command by a folder and by a ready pod's address.
"""

import asyncio
import re
from base64 import b64decode
from contextlib import asynccontextmanager, suppress
from functools import reduce

import httpx

from tests.support.wait import eventually

PATIENCE = 240


class Node:
    def __init__(self, kubernetes, namespace, images, folder):
        self.kubernetes, self.images, self.folder = kubernetes, images, folder
        self.core = f"/api/v1/namespaces/{namespace}"
        self.pods = {}
        self.home = folder / "home"
        self.home.mkdir(parents=True)

    @asynccontextmanager
    async def running(self):
        watching = asyncio.create_task(self._watch())
        failed = asyncio.current_task().cancel
        watching.add_done_callback(lambda task: task.cancelled() or failed())
        try:
            yield self
        finally:
            watching.cancel()
            with suppress(asyncio.CancelledError):
                await watching

    async def _watch(self):
        async with (
            httpx.AsyncClient(trust_env=False, verify=False) as self.http,
            asyncio.TaskGroup() as tasks,
        ):
            while True:
                for found in await self.kubernetes.items(f"{self.core}/pods"):
                    if (name := found["metadata"]["name"]) not in self.pods:
                        self.pods[name] = Pod(self, found, f"127.0.1.{len(self.pods) + 1}")
                        tasks.create_task(self.pods[name].live())
                    if "deletionTimestamp" in found["metadata"]:
                        self.pods[name].deleted.set()
                await asyncio.sleep(0.2)

    def of(self, component):
        label = "app.kubernetes.io/component"
        return [pod for pod in self.pods.values() if pod.labels[label] == component]

    async def services(self):
        """`HOST:PORT` of a ready pod, by `NAME:PORT` of each service that has one."""
        found = {}
        for service in await self.kubernetes.items(f"{self.core}/services"):
            selector, [port] = service["spec"]["selector"], service["spec"]["ports"]
            for pod in self.pods.values():
                if pod.ready and selector.items() <= pod.labels.items():
                    name = f"{service['metadata']['name']}:{port['port']}"
                    found[name] = pod.address(port["targetPort"])
        return found

    def logs(self):
        return "".join(f"\n{name}:\n{pod.log.read_text()}" for name, pod in self.pods.items())


class Pod:
    def __init__(self, node, found, ip):
        self.node, self.ip, self.spec = node, ip, found["spec"]
        self.found = found | {"status": {"podIP": ip}}
        self.name, self.labels = found["metadata"]["name"], found["metadata"]["labels"]
        self.path, self.call = f"{node.core}/pods/{self.name}", node.kubernetes.call
        [self.container] = self.spec["containers"]
        self.deleted, self.ready, self.exit_code = asyncio.Event(), False, None
        self.folder = node.folder / self.name
        self.folder.mkdir()
        self.log = self.folder / "log"
        self.log.touch()

    def address(self, port_name):
        [port] = [each for each in self.container["ports"] if each["name"] == port_name]
        return f"{self.ip}:{port['containerPort']}"

    async def answers(self, probe):
        get = self.container[probe]["httpGet"]
        with suppress(httpx.TransportError):
            url = f"http://{self.address(get['port'])}{get['path']}"
            return (await self.node.http.get(url)).is_success

    async def live(self):
        # A pod that is on no node would be deleted with no grace.
        binding = {"metadata": {"name": self.name}, "target": {"name": "loopback"}}
        await self.call("POST", f"{self.path}/binding", binding)
        for container in *self.spec.get("initContainers", ()), self.container:
            async with self._process(container) as process:
                if "readinessProbe" in container:
                    await self._serve(process)
                code = await process.wait()
            if code:
                break
        self.exit_code = code
        await self._report("Failed" if code else "Succeeded")
        if self.deleted.is_set():
            await self.call("DELETE", f"{self.path}?gracePeriodSeconds=0")

    async def _serve(self, process):
        async def serving():
            assert process.returncode is None, self.log.read_text()
            return await self.answers("startupProbe") and await self.answers("readinessProbe")

        await eventually(serving, PATIENCE)
        await self._report("Running", ready=True)
        await self.deleted.wait()
        await self._report("Running")
        async with asyncio.timeout(self.spec["terminationGracePeriodSeconds"]):
            if hook := self.container.get("lifecycle", {}).get("preStop"):
                async with self._process(self.container | hook["exec"] | {"args": []}) as before:
                    assert await before.wait() == 0
            assert await self.answers("livenessProbe")
            process.terminate()
            await process.wait()

    async def _report(self, phase, ready=False):
        self.ready = ready
        status = {"phase": phase, "conditions": [{"type": "Ready", "status": str(ready)}]}
        await self.call("PATCH", f"{self.path}/status", {"status": status})

    @asynccontextmanager
    async def _process(self, container):
        image, env = self.node.images[container["image"]], await self._variables(container)
        places = await self.node.services()
        for mount in container["volumeMounts"]:
            places[mount["mountPath"]] = str(await self._mount(mount["name"]))
        place = re.compile("|".join(map(re.escape, places)))

        def local(word):
            word = re.sub(r"\$\((\w+)\)", lambda name: env.get(name[1], name[0]), word)
            return place.sub(lambda found: places[found[0]], word)

        server = self.node.kubernetes.http.base_url
        env |= {"KUBERNETES_SERVICE_HOST": server.host, "KUBERNETES_SERVICE_PORT": str(server.port)}
        command = [*container.get("command", image.entrypoint), *container.get("args", ())]
        with self.log.open("a") as log:
            process = await asyncio.create_subprocess_exec(
                *map(local, command),
                env=image.env | {"HOME": str(self.node.home)} | env,
                cwd=self.node.home,
                stdout=log,
                stderr=log,
            )
        try:
            yield process
        finally:
            if process.returncode is None:
                process.kill()
                await process.wait()

    async def _variables(self, container):
        env = {}
        for source in container.get("envFrom", ()):
            env |= await self._secret(source["secretRef"]["name"])
        for each in container.get("env", ()):
            match each.get("valueFrom"):
                case {"secretKeyRef": {"name": name, "key": key}}:
                    env[each["name"]] = (await self._secret(name))[key]
                case {"fieldRef": field}:
                    env[each["name"]] = self._field(field)
                case _:
                    env[each["name"]] = each["value"]
        return env

    async def _secret(self, name):
        data = (await self.call("GET", f"{self.node.core}/secrets/{name}"))["data"]
        return {key: b64decode(value).decode() for key, value in data.items()}

    def _field(self, reference):
        return reduce(dict.get, reference["fieldPath"].split("."), self.found)

    async def _mount(self, name):
        [volume] = [each for each in self.spec["volumes"] if each["name"] == name]
        (folder := self.folder / name).mkdir(exist_ok=True)
        for source in volume.get("projected", {}).get("sources", [volume]):
            for file, text in (await self._files(source)).items():
                (folder / file).write_text(text)
        return folder

    async def _files(self, source):
        match source:
            case {"configMap": {"name": name}}:
                return (await self.call("GET", f"{self.node.core}/configmaps/{name}"))["data"]
            case {"downwardAPI": {"items": items}}:
                return {each["path"]: self._field(each["fieldRef"]) for each in items}
            case {"serviceAccountToken": {"path": path}}:
                account = f"{self.node.core}/serviceaccounts/{self.spec['serviceAccountName']}"
                return {path: (await self.call("POST", f"{account}/token", {}))["status"]["token"]}
        assert "emptyDir" in source
        return {}
