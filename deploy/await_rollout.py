"""Waits until a Helm release runs only one image: `await_rollout.py ACCOUNT SELECTOR IMAGE`.

`helm --wait` and `kubectl rollout status` return while old pods are still finishing their calls.
ACCOUNT is a folder with a service account's `token`, `ca.crt` and `namespace`.
"""

import json
import os
import ssl
import sys
import time
from http.client import HTTPException, HTTPSConnection
from pathlib import Path
from urllib.parse import urlencode

# Not the container's own field, which an admission webhook may rewrite.
IMAGE = "tidings/image"
ROLES = 3


def listed(account, selector, group, kind):
    connection = HTTPSConnection(
        os.environ["KUBERNETES_SERVICE_HOST"],
        int(os.environ["KUBERNETES_SERVICE_PORT"]),
        context=ssl.create_default_context(cafile=account / "ca.crt"),
        timeout=10,
    )
    namespace, token = ((account / name).read_text() for name in ("namespace", "token"))
    path = f"/{group}/namespaces/{namespace}/{kind}?{urlencode({'labelSelector': selector})}"
    connection.request("GET", path, headers={"Authorization": f"Bearer {token}"})
    answer = connection.getresponse()
    if answer.status != 200:
        raise HTTPException(f"it answered {answer.status} to a list of {kind}")
    return json.load(answer)["items"]


def image_of(pod):
    return pod["metadata"].get("annotations", {}).get(IMAGE)


def awaited(deployments, pods, image):
    if len(deployments) < ROLES:
        yield "a deployment of each role"
    for each in deployments:
        name, spec, status = each["metadata"]["name"], each["spec"], each["status"]
        if image_of(spec["template"]) != image:
            sys.exit(f"{name} no longer runs {image}, so this job does nothing.")
        counts = {status.get(n, 0) for n in ("replicas", "updatedReplicas", "availableReplicas")}
        seen = status.get("observedGeneration", 0) >= each["metadata"]["generation"]
        if not seen or counts != {spec["replicas"]}:
            yield f"the rollout of {name}"
    for pod in pods:
        if image_of(pod) != image and pod["status"]["phase"] not in ("Succeeded", "Failed"):
            yield f"the old pod {pod['metadata']['name']} to end"


def main(account, selector, image):
    said = None
    while True:
        try:
            # In this order: once a rollout is complete, no old pod can be made.
            deployments = listed(account, selector, "apis/apps/v1", "deployments")
            pods = listed(account, selector, "api/v1", "pods")
            waiting = ", ".join(awaited(deployments, pods, image))
        except (OSError, HTTPException) as error:
            waiting = f"Kubernetes's API: {error}"
        if not waiting:
            return
        if waiting != said:
            print(f"Waiting for {waiting}.", flush=True)
        said = waiting
        time.sleep(1)


if __name__ == "__main__":
    main(Path(sys.argv[1]), *sys.argv[2:])
