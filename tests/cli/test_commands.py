import json
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.breaking import break_writes, mend_writes, until_dead
from tidings.dev.server import free_port
from tidings.model.errors import Invalid
from tidings.model.keys import NO_TENANT, Member
from tidings.store import api_keys


def test_help_loads_no_server_code():
    check = "import sys, tidings.cli.main; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", check], text=True).split()
    assert not {"sqlalchemy", "fastapi", "pydantic", "httpx", "jinja2"} & set(loaded)


async def test_a_mistake_is_one_line_that_names_the_fix(tidings, monkeypatch):
    async def says(words, *arguments):
        [line] = (await tidings(*arguments, code=1)).err.splitlines()
        assert words in line
        assert "hunter2" not in line

    await says("TIDINGS_URL", "status")
    await says("TIDINGS_DATABASE_URL", "migrate")
    await says("api, scheduler, worker", "serve", "--role", "api,wroker")
    await says("--rollback", "apply")
    await says("--data", "emit", "ping", "--to", "ada", "--data", "{a: 1}")
    await says("cannot read it", "emit", "absent.json")
    await says("--all", "dead", "replay")
    await says("--since", "dead", "replay", "--since", "lately")
    await says('"in 1h" or "1h ago"', "emit", "ping", "--to", "ada", "--send-at", "1h")
    port = free_port()
    monkeypatch.setenv("TIDINGS_URL", f"http://me:hunter2@127.0.0.1:{port}")
    await says("TIDINGS_API_KEY", "status")
    monkeypatch.setenv("TIDINGS_API_KEY", "key")
    await says("No answer", "status")
    monkeypatch.setenv("TIDINGS_DATABASE_URL", f"postgres://me:hunter2@127.0.0.1:{port}/x")
    await says("Cannot reach PostgreSQL", "keys", "list")


async def test_keys_are_created_listed_and_revoked(tidings, database_url, monkeypatch):
    monkeypatch.setenv("TIDINGS_DATABASE_URL", database_url)
    assert "tidings migrate" in (await tidings("keys", "list", code=1)).err
    await tidings("migrate")
    [secret] = (await tidings("keys", "create", "shop", "--scope", "Emit, admin")).out.split()
    assert secret not in (await tidings("keys", "list")).out
    await tidings("keys", "revoke", "nothing", code=1)
    await tidings("keys", "revoke", secret)
    [key] = (await tidings("keys", "list", "--json")).json()["items"]
    assert (key["name"], key["scopes"], bool(key["revoked_at"])) == (
        "shop",
        ["admin", "emit"],
        True,
    )


async def test_apply_shows_changes_and_mistakes_and_rolls_back(tidings, dev, tmp_path):
    [text] = dev.config_files(templates={"ping": {"title": "Other"}}).values()
    (tmp_path / "a.json").write_text(text)
    assert "version 1 stays live" in (await tidings("apply", ".", "--dry-run")).out
    out = (await tidings("apply", ".")).out
    assert out.endswith("changed  templates.ping (title)\nVersion 2 is live.\n")
    (tmp_path / "b.yaml").write_text("defaults:\n  timezon: UTC\n")
    assert "error: b.yaml:2" in (await tidings("apply", ".", code=1)).err
    assert (await tidings("apply", "--rollback", 1, "--json")).json()["version"] == 3


async def test_emit_takes_options_files_and_stdin_and_explain_tells_the_story(
    tidings, dev, tmp_path, monkeypatch
):
    id = "[red]a/b\x1b[2J"
    emitted = await tidings("emit", "ping", "--to", "ada", "--id", id, "--data", "{}", "--wait")
    assert emitted.out == "accepted [red]a/b?[2J\ndone: 1 delivered\n"
    story = (await tidings("explain", id)).out
    assert "Accepted ping [red]a/b?[2J for ada." in story
    assert "Delivered." in story

    event = {"id": "é", "type": "ping", "to": "ada"}
    (tmp_path / "event.json").write_text(json.dumps(event, ensure_ascii=False), "utf-16")
    assert (await tidings("emit", "event.json", "--json")).json()["status"] == "accepted"
    piped = await tidings("emit", stdin=json.dumps([event, {"to": "ada"}]).encode(), code=1)
    assert piped.out == "duplicate é\ninvalid number 2: type: this field is required\n"

    monkeypatch.setenv("TIDINGS_URL", f"http://127.0.0.1:{free_port()}")
    assert "TIDINGS_API_KEY" in (await tidings("status", code=1)).err


async def test_emit_takes_a_whole_audience(tidings, dev):
    audience = ["--to", "ada", "--topic", "a", "--topic", "b", "--exclude", "cy"]
    await tidings(
        "emit", "ping", "--id", "e", *audience, "--actor", '{"name": "Bot"}', "--tag", "t"
    )
    event = await dev.event("e")
    assert (event["to"], event["topics"], event["exclude"]) == (["ada"], ["a", "b"], ["cy"])
    assert (event["actor"], event["tags"]) == ({"name": "Bot"}, ["t"])


async def test_dead_work_is_shown_and_replayed_by_id_by_event_or_all(tidings, dev):
    await break_writes(dev, "deliveries")
    for id in "abc":
        await dev.emit(id=id)
    await until_dead(dev, 3)
    await mend_writes(dev, "deliveries")
    assert re.search(r"3 +plan.normal +RaiseError", (await tidings("status")).out)
    [first] = (await tidings("dead", "list", "--event", "a", "--json")).json()["work"]
    assert first["id"] in (await tidings("dead", "list")).out
    for other in (["--rule", "ping"], ["--source", "/shop"], ["--status", "failed"]):
        assert first["id"] not in (await tidings("dead", "list", *other)).out
    for which in ([first["id"]], ["--event", "b"], ["--all"]):
        assert "Put back 1 piece of dead work." in (await tidings("dead", "replay", *which)).out
    await dev.wait_for(3, status="delivered")


async def test_an_operator_sees_trouble_pauses_tests_and_replays(tidings, dev):
    await dev.apply(templates={"ping": {"body": "{{ data.absent }}"}})
    await tidings("emit", "ping", "--to", "ada", "--to", "bob", "--wait", code=1)
    assert "template_error" in (await tidings("status")).out
    listed = (await tidings("dead", "list", "--limit", 1, "--json")).json()
    [one], more = listed["items"], listed["more"]
    assert more
    assert one["id"] in (await tidings("dead", "list", "--rule", "ping")).out
    assert one["id"] in (await tidings("dead", "list", "--since", "1h")).out
    assert "No dead deliveries" in (await tidings("dead", "list", "--until", "1h")).out

    await dev.apply()
    await tidings("channels", "pause", "webhook")
    await tidings("providers", "pause", "hooks")
    assert "did you mean 'hooks'" in (await tidings("providers", "pause", "hook", code=1)).err
    assert "paused" in (await tidings("providers", "list")).out
    assert (await tidings("dead", "replay", "x", one["id"], code=1)).out == "Replayed 1 delivery.\n"
    assert (await tidings("dead", "replay", "--all", "--json")).json()["retried"] == 1
    assert "has paused the webhook channel" in (await tidings("status")).out
    await tidings("providers", "resume", "hooks")
    await tidings("channels", "resume", "webhook")
    await dev.wait_for(2, status="delivered")

    dead = [{"address": "a@example.com", "reason": "bounced"}]
    await dev.call("POST", "/v1/suppressions/batch", {"suppressions": dead})
    for options, said in [(["--provider", "hooks"], "0 addresses"), ([], "1 address")]:
        lifted = await tidings("suppressions", "lift", "--since", "1h", *options)
        assert lifted.out == f"Lifted {said}.\n"

    assert "accepted" in (await tidings("providers", "test", "hooks")).out
    assert dev.hooks.received[-1].title == "A test from Tidings"
    dev.hooks.fail("server_error")
    assert "unavailable" in (await tidings("providers", "test", "hooks", code=1)).out


async def test_a_provider_test_reports_an_adapter_that_gives_no_outcome(tidings, dev, monkeypatch):
    async def send(*_):
        pass

    await dev.apply(
        providers={"hooks": dev.hooks.config()}, channels={"webhook": {"providers": ["hooks"]}}
    )
    monkeypatch.setattr("tidings.providers.webhook.webhook.Webhook.send", send)
    assert "did not give one outcome" in (await tidings("providers", "test", "hooks", code=1)).out


async def test_the_manuals_examples_run(tidings, dev):
    def examples(page, start):
        text = (Path(__file__).parents[2] / "docs" / page).read_text()
        blocks = "".join(re.findall(r"```sh\n(.*?)```", text, re.DOTALL)).replace("\\\n", "")
        blocks = blocks.replace("$TIDINGS_URL", dev.url).replace("$TIDINGS_API_KEY", dev.key)
        found = [shlex.split(each) for each in re.split(f"(?m)^{start} ", blocks)[1:]]
        assert found
        return found

    await dev.apply(
        rules={"order-shipped": {"event": "order.shipped", "steps": [{"send": "inbox"}]}}
    )
    for words in examples("api.md", "curl -s"):
        [url] = [word for word in words if word.startswith(dev.url)]
        words.remove(url)
        options = dict(zip(words[::2], words[1::2], strict=True))
        method = options.get("-X", "POST" if "-d" in options else "GET")
        answer = await dev.http.request(method, url, content=options.get("-d"))
        assert answer.is_success, answer.text
    for words in examples("commands.md", "tidings"):
        await tidings(*words)


async def test_a_rotated_key_works_beside_its_successor_until_the_grace_ends(
    tidings, pipeline, monkeypatch
):
    monkeypatch.setenv("TIDINGS_DATABASE_URL", pipeline.settings.database_url)

    async def works(key):
        return await api_keys.find(pipeline.db, key["key"]) is not None

    first = (await tidings("keys", "create", "shop", "--rate", "600/m", "--json")).json()
    second = (await tidings("keys", "rotate", first["key"], "--json")).json()
    assert (second["name"], second["scopes"], second["rate"]) == ("shop", ["emit", "read"], "600/m")
    third = (await tidings("keys", "rotate", second["id"], "--grace", "0s", "--json")).json()
    assert [await works(key) for key in (first, second, third)] == [True, False, True]
    assert "is revoked" in (await tidings("keys", "rotate", second["id"], code=1)).err
    assert "--grace" in (await tidings("keys", "rotate", third["id"], "--grace", "5", code=1)).err
    assert "--rate" in (await tidings("keys", "create", "--rate", "fast", code=1)).err

    await tidings("keys", "revoke", third["id"])
    trail = (await pipeline.call("GET", "/v1/audit"))["items"]
    assert sorted((each["action"], each["target"]) for each in trail) == sorted(
        [("create_key", key["id"]) for key in (first, second, third)]
        + [("rotate_key", first["id"]), ("rotate_key", second["id"]), ("revoke_key", third["id"])]
    )


async def test_the_secret_key_changes_under_a_running_server(tidings, pipeline, monkeypatch):
    [old], new = pipeline.settings.secret_keys, "another secret key for tests"
    monkeypatch.setenv("TIDINGS_DATABASE_URL", pipeline.settings.database_url)
    monkeypatch.setenv("TIDINGS_SECRET_KEY", new)
    assert "NEW,OLD" in (await tidings("keys", "forget-old-secrets", code=1)).err

    await pipeline.process(["worker"], secret_keys=(new, old))
    assert "Forgot 1 old secret key." in (await tidings("keys", "forget-old-secrets")).out
    with pytest.raises(Invalid, match="TIDINGS_SECRET_KEY"):
        await pipeline.process(["worker"], secret_keys=(old,))
    after = await pipeline.process(["worker"], secret_keys=(new,))
    assert after.runtime.links.preferences(
        Member(NO_TENANT, "ada")
    ) == pipeline.runtime.links.preferences(Member(NO_TENANT, "ada"))
    assert (await pipeline.finished(await pipeline.emit()))["counts"]["delivered"] == 1


@pytest.mark.parametrize("ending", ["/", "/v1", "/v1/"])
async def test_the_url_may_end_as_it_may_for_the_client(tidings, dev, monkeypatch, ending):
    monkeypatch.setenv("TIDINGS_URL", dev.url + ending)
    assert (await tidings("status", "--json")).json()["config_version"] == 1


@pytest.mark.slow
async def test_emit_splits_a_list_by_size_and_passes_over_what_no_batch_can_hold(tidings, dev):
    sizes = [900_000] * 19 + [17 * 2**20] + [1] * 1001
    events = [
        {"id": n, "type": "other", "to": "ada", "data": {"text": "x" * size}}
        for n, size in enumerate(sizes)
    ]
    emitted = await tidings("emit", "--json", stdin=json.dumps(events).encode(), code=1)
    assert [(each["id"], each["status"]) for each in emitted.json()["results"]] == [
        (str(n), "invalid" if n == 19 else "accepted") for n in range(len(sizes))
    ]
