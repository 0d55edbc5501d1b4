"""Real etcd, kube-apiserver and kube-controller-manager on loopback, with no node."""

import json
import secrets
import signal
import ssl
from contextlib import ExitStack, asynccontextmanager

import httpx
import trustme

from tests.support.wait import eventually
from tidings.dev.child import Child, Command
from tidings.dev.packages import install
from tidings.dev.server import HOST, free_port

CONTROLLERS = "deployment,replicaset,job,disruption,serviceaccount,root-ca-cert-publisher"


class Kubernetes:
    def __init__(self, http, kubeconfig):
        self.http, self.kubeconfig = http, kubeconfig

    async def call(self, method, path, body=None):
        kind = "application/merge-patch+json" if method == "PATCH" else "application/json"
        answer = await self.http.request(method, path, json=body, headers={"Content-Type": kind})
        assert answer.is_success, answer.text
        return answer.json()

    async def items(self, path):
        return (await self.call("GET", path))["items"]


@asynccontextmanager
async def control_plane(folder):
    folder.mkdir()
    authority, token, port = trustme.CA(), secrets.token_hex(), free_port()
    url, store, peer = f"https://{HOST}:{port}", *(f"http://{HOST}:{free_port()}" for _ in "ab")
    certificate = authority.issue_cert(HOST)
    authority.cert_pem.write_to_path(folder / "ca.crt")
    certificate.cert_chain_pems[0].write_to_path(folder / "server.crt")
    certificate.private_key_pem.write_to_path(folder / "server.key")
    (folder / "tokens.csv").write_text(f"{token},admin,admin,system:masters\n")
    cluster = {"server": url, "certificate-authority": "ca.crt"}
    kubeconfig = {
        "clusters": [{"name": "test", "cluster": cluster}],
        "users": [{"name": "test", "user": {"token": token}}],
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
        "current-context": "test",
    }
    (folder / "kubeconfig").write_text(json.dumps(kubeconfig))

    with ExitStack() as stack:

        def start(package, name, options):
            command = Command([install(package) / name, *options.split()], folder)
            child = Child(command, signal.SIGKILL, folder / f"{name}.pid", folder / f"{name}.log")
            stack.callback(child.kill)
            return child

        start(
            "etcd",
            "etcd",
            f"""--listen-client-urls={store} --advertise-client-urls={store}
            --listen-peer-urls={peer} --initial-advertise-peer-urls={peer}
            --initial-cluster=default={peer}""",
        )
        server = start(
            "kubernetes-server",
            "kube-apiserver",
            f"""--etcd-servers={store} --bind-address={HOST} --secure-port={port}
            --advertise-address={HOST} --endpoint-reconciler-type=none
            --tls-cert-file=server.crt --tls-private-key-file=server.key
            --token-auth-file=tokens.csv --authorization-mode=RBAC
            --service-account-issuer={url} --service-account-key-file=server.key
            --service-account-signing-key-file=server.key --service-cluster-ip-range=10.0.0.0/24""",
        )
        async with httpx.AsyncClient(
            base_url=url,
            headers={"Authorization": f"Bearer {token}"},
            verify=ssl.create_default_context(cafile=folder / "ca.crt"),
            trust_env=False,
            timeout=60,
        ) as http:

            async def ready():
                assert server.running, (folder / "kube-apiserver.log").read_text()[-2000:]
                try:
                    return (await http.get("/readyz")).is_success
                except httpx.TransportError:
                    return False

            await eventually(ready, timeout=120)
            start(
                "kubernetes-server",
                "kube-controller-manager",
                f"""--kubeconfig=kubeconfig --controllers={CONTROLLERS} --root-ca-file=ca.crt
                --leader-elect=false --secure-port=0""",
            )
            yield Kubernetes(http, folder / "kubeconfig")
