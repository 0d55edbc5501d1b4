import json
import re
import runpy
import subprocess

import pytest
from ruamel.yaml import YAML

from tests.deploy.kubernetes.helm import CHART, LEAST, helm, rendered
from tidings.model.delivery import Channel
from tidings.web import routing
from tidings.web.routes import routers

MANUAL = (CHART.parent / "docs/kubernetes.md").read_text()
SCALING = {
    "autoscaling": {"enabled": True, "prometheusUrl": "http://prometheus:9090"},
    "monitoring": {"podMonitor": True, "alerts": True},
}
OURS = 'job="shop/tidings-metrics"'


def routes(router):
    for each in router.routes:
        yield from routes(each.original_router) if hasattr(each, "original_router") else [each]


def needs_a_key(dependant):
    scoped = isinstance(dependant.call, type(routing.ANY_KEY.dependency))
    return scoped or any(map(needs_a_key, dependant.dependencies))


def exposed(**values):
    [rule] = rendered(**values)["Ingress", "public"]["spec"]["rules"]
    return rule["host"], [each["path"] for each in rule["http"]["paths"]]


def test_the_ingress_exposes_every_public_route_and_no_other():
    public, private = set(), {"/healthz", "/readyz", "/metrics", "/openapi.json"}
    for route in (route for router in routers() for route in routes(router)):
        closed = needs_a_key(route.dependant) or route.path.startswith("/console")
        (private if closed else public).add(route.path)
    _, prefixes = exposed(ingress={"enabled": True})

    def under(prefix, path):
        return f"{path}/".startswith(f"{prefix}/")

    assert {path for path in public if not any(under(each, path) for each in prefixes)} == set()
    for path in private:
        # Some controllers match a prefix letter by letter, and a parameter matches anything.
        pattern = re.sub(r"\{.*?\}", "[^/]+", path)
        assert not any(path.startswith(p) or re.fullmatch(pattern, p) for p in prefixes), path
    assert [each for each in prefixes if f"`{each}`" not in MANUAL] == []


def test_every_role_gets_the_bucket_and_the_cloud_role():
    [values] = [each for each in re.findall(r"```yaml\n(.*?)```", MANUAL, re.S) if "s3://" in each]
    objects = rendered(**YAML(typ="safe").load(values))
    for role in ("api", "scheduler", "worker"):
        pod = objects["Deployment", role]["spec"]["template"]["spec"]
        env = {each["name"]: each["value"] for each in pod["containers"][0]["env"]}
        assert env["TIDINGS_FILES_URL"] == "s3://mail/files"
        account = objects["ServiceAccount", pod["serviceAccountName"].removeprefix("tidings-")]
        assert "eks.amazonaws.com/role-arn" in account["metadata"]["annotations"]


def test_the_ingress_follows_the_public_url():
    ingress = {"enabled": True, "extraPaths": ["/console"]}
    host, paths = exposed(publicUrl="https://Example.com:8443/notify/", ingress=ingress)
    assert host == "example.com"
    assert {"/notify/unsubscribe", "/notify/console"} < set(paths)


@pytest.mark.parametrize(
    ("values", "said"),
    [
        ({"image": {"tag": ""}}, "image.repository and image.tag: build"),
        ({"publicUrl": "notify.example.com"}, "publicUrl: write where"),
        ({"secrets": []}, "secrets: name a Secret that holds TIDINGS_DATABASE_URL"),
        ({"env": {"TIDINGS_DATABASE_URL": "postgres://a:hunter2@b/c"}}, "this is a secret"),
        ({"env": {"TIDINGS_PROXY_URL": "http://a:hunter2@b:3128"}}, "this URL holds a password"),
        ({"env": {"MAILBOX": "imaps://a@example.com:hunter2@b"}}, "env.MAILBOX: this URL holds"),
        ({"env": {"AWS_SECRET_ACCESS_KEY": "hunter2"}}, "this is a secret"),
        ({"env": {"A": {"secretRef": {}}}}, "'secretRef' not allowed"),
        ({"worker": {"replica": 3}}, "'/worker': additional properties 'replica'"),
        ({"finishUpgrade": True}, "'/finishUpgrade': got boolean, want string"),
        ({"api": {"drainSeconds": 30}}, "api.terminationGracePeriodSeconds: allow"),
        ({"autoscaling": {"enabled": True}}, "autoscaling.prometheusUrl: write"),
        (SCALING | {"worker": {"replicas": 0}}, "worker.replicas: with autoscaling"),
        ({"monitoring": {"alerts": True}}, "monitoring.podMonitor: alerts"),
    ],
)
def test_a_mistake_is_named(values, said):
    done = helm("template", CHART, values=LEAST | values)
    assert said in done.stderr
    assert "hunter2" not in done.stderr


@pytest.mark.parametrize("url", ["http://b:3128", "http://a:$(PASSWORD)@b", "https://b:1/@c"])
def test_a_url_without_a_password_may_be_given_as_text(url):
    [api] = rendered(env={"URL": url})["Deployment", "api"]["spec"]["template"]["spec"][
        "containers"
    ]
    assert {"name": "URL", "value": url} in api["env"]


def test_the_manuals_values_pass_lint():
    values = {}
    for block in re.findall(r"```yaml\n(.*?)```", MANUAL, re.S):
        values |= YAML(typ="safe").load(block)
    for command in ("lint", "--strict"), ("template",):
        done = helm(*command, CHART, values=values)
        assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize(("finish", "runs"), [("", False), ("0", False), ("always", True)])
def test_an_upgrade_is_finished_only_when_asked(finish, runs):
    assert (("Job", "finish") in rendered(finishUpgrade=finish)) == runs


def test_the_finish_waits_for_a_rollout_and_gives_up_after_a_rollback():
    awaited = runpy.run_path(CHART / "await_rollout.py")["awaited"]
    done = {"observedGeneration": 2, "replicas": 2, "updatedReplicas": 2, "availableReplicas": 2}

    def waits(image="tidings:1", **status):
        deployments = [
            each | {"metadata": {"name": name, "generation": 2}, "status": done | status}
            for (kind, name), each in objects.items()
            if kind == "Deployment"
        ]
        evicted = {"metadata": {"name": "old"}, "status": {"phase": "Failed"}}
        return bool(list(awaited(deployments, [evicted], image)))

    objects = rendered()
    assert not waits()
    assert all(waits(**{count: 1}) for count in done)
    with pytest.raises(SystemExit, match="no longer runs tidings:2"):
        waits("tidings:2")


@pytest.fixture
def promtool_test(program, tmp_path):
    def run(series, query, samples, rules=None):
        (tmp_path / "rules.yml").write_text(json.dumps(rules or {"groups": []}))
        given = [{"series": name, "values": f"{value}+0x20"} for name, value in series.items()]
        expected = [{"labels": labels, "value": value} for labels, value in samples.items()]
        check = {"expr": query, "eval_time": "15m", "exp_samples": expected}
        test = {"interval": "1m", "input_series": given, "promql_expr_test": [check]}
        (tmp_path / "case.yml").write_text(
            json.dumps({"rule_files": ["rules.yml"], "tests": [test]})
        )
        command = [program("promtool", "prometheus"), "test", "rules", tmp_path / "case.yml"]
        done = subprocess.run(command, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr

    return run


def lane(name, backlog, oldest=60, held=0, job=OURS):
    gauges = {"backlog": backlog, "oldest_due_seconds": oldest, "lane_held": held}
    return {
        f'tidings_{gauge}{{{job},lane="{name}",pod="{pod}"}}': value
        for gauge, value in gauges.items()
        for pod in "ab"
    }


def test_the_alerts_are_those_of_the_file_for_this_installation_alone(promtool_test):
    rules = rendered(**SCALING)["PrometheusRule", "alerts"]["spec"]
    source = YAML(typ="safe").load(CHART / "alerts.yml")
    for ours, theirs in zip(rules["groups"][0]["rules"], source["groups"][0]["rules"], strict=True):
        assert ours["expr"].replace(f"{{{OURS}}}", "").replace(f"{OURS},", "") == theirs["expr"]
    staging = lane("sms.critical", 1, job='job="staging"')
    promtool_test(
        lane("email.normal", 1, 600) | staging | {'tidings_database_up{job="staging"}': 1},
        'group by (alertname, namespace) (ALERTS{alertstate="firing"})',
        {f'{{alertname="Tidings{name}",namespace="shop"}}': 1 for name in ("Down", "WorkLate")},
        rules,
    )


def test_workers_scale_on_the_backlog_that_they_could_send(promtool_test):
    objects = rendered(**SCALING)
    assert "replicas" not in objects["Deployment", "worker"]["spec"]
    [trigger] = objects["ScaledObject", "worker"]["spec"]["triggers"]
    query = trigger["metadata"]["query"]
    others = (
        {f"tidings_database_up{{{OURS}}}": 1}
        | lane("plan.normal", 5000)
        | lane("email.bulk", 5000, held=1)
        | lane("sms.bulk", 5000, oldest=0)
        | lane("push.bulk", 5000, job='job="staging"')
    )
    sendable = {k: v for each in Channel for k, v in lane(f"{each}.normal", 10).items()}
    promtool_test(others | sendable, query, {"{}": 10 * len(Channel)})
    promtool_test(others, query, {"{}": 0})
    promtool_test({f"tidings_database_up{{{OURS}}}": 0}, query, {})
