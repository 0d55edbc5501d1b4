import json
import os
import subprocess
import tempfile
from pathlib import Path

from ruamel.yaml import YAML

from tidings.dev.packages import install

CHART = Path(__file__).parents[3] / "deploy"
LEAST = {
    "image": {"repository": "tidings", "tag": "1"},
    "publicUrl": "https://notify.example.com",
    "secrets": ["tidings"],
}


def helm(*arguments, values=None, kubeconfig=os.devnull):
    """Knows no cluster but that of `kubeconfig`."""
    with tempfile.TemporaryDirectory() as home:
        return subprocess.run(
            [install("kubernetes-helm") / "helm", *arguments, *["--values=-"] * bool(values)],
            input=json.dumps(values),
            env={"HOME": home, "KUBECONFIG": str(kubeconfig)},
            capture_output=True,
            text=True,
        )


def rendered(**values):
    """The objects of the release `tidings` in the namespace `shop`, by kind and short name."""
    done = helm("template", "tidings", CHART, "--namespace=shop", values=LEAST | values)
    assert done.returncode == 0, done.stderr
    return {
        (each["kind"], each["metadata"]["name"].removeprefix("tidings-")): each
        for each in YAML(typ="safe").load_all(done.stdout)
    }
