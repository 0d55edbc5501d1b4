"""Roles come from stand-ins on loopback. Instance metadata is off for the whole suite."""

import asyncio
import os
from datetime import UTC, datetime, timedelta
from urllib.parse import parse_qs, urlsplit

import botocore.auth
import botocore.awsrequest
import botocore.credentials
import pytest
import time_machine

from tests.providers.cases_email import CASES
from tests.providers.conformance import rig
from tests.support.wait import eventually
from tidings.model.files import Bucket
from tidings.providers import Accepted
from tidings.providers.aws import identity
from tidings.providers.aws.identity import Identity, NoCredentials
from tidings.providers.aws.s3 import S3
from tidings.providers.aws.sigv4 import Credentials
from tidings.testing.wire import Reply, serve_http1

[SES] = [case for case in CASES if case.type == "ses"]


@pytest.fixture(autouse=True)
def nothing_of_this_machines(monkeypatch):
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        if name != "AWS_EC2_METADATA_DISABLED":
            monkeypatch.delenv(name)
    for name in ("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "BOTO_CONFIG"):
        monkeypatch.setenv(name, os.devnull)
    monkeypatch.setenv("no_proxy", "127.0.0.1")


def soon(minutes=60):
    return (datetime.now(UTC) + timedelta(minutes=minutes)).isoformat()


def within(seconds=20):
    return asyncio.get_running_loop().time() + seconds


def task_keys(key_id, secret, minutes=60):
    keys = {"AccessKeyId": key_id, "SecretAccessKey": secret, "Token": "token"}
    return Reply.json(keys | {"Expiration": soon(minutes)})


async def test_keys_may_be_in_files(tmp_path):
    environ = {"AWS_ACCESS_KEY_ID": "id", "AWS_SECRET_ACCESS_KEY_FILE": str(tmp_path / "key")}
    with pytest.raises(NoCredentials, match="AWS_SECRET_ACCESS_KEY_FILE: its file cannot be read"):
        await Identity(environ, "eu-west-1").credentials(within())
    (tmp_path / "key").write_text("secret\n")
    keys = await Identity(environ, "eu-west-1").credentials(within())
    assert keys == Credentials("id", "secret", "")


async def test_ses_sends_with_a_tasks_role(monkeypatch):
    asked = []

    async def agent(request):
        asked.append(request)
        config = r.stand_in.config()
        return task_keys(config["access_key_id"], config["secret_access_key"])

    async with serve_http1(agent, 0) as port:
        monkeypatch.setenv("AWS_CONTAINER_CREDENTIALS_FULL_URI", f"http://127.0.0.1:{port}/role")
        async with rig(SES, access_key_id=None, secret_access_key=None) as r:
            outcomes = await asyncio.gather(r.send(), r.send())
    assert ([type(each) for each in outcomes], len(asked)) == ([Accepted] * 2, 1)


async def test_a_role_is_renewed_while_its_old_keys_go_on_being_used(monkeypatch):
    monkeypatch.setattr(identity, "_ASK_EVERY", 0)
    renewing, may_answer = asyncio.Event(), asyncio.Event()

    async def agent(_):
        if who.known:
            renewing.set()
            await may_answer.wait()
        return task_keys("new", "s") if who.known else task_keys("old", "s", minutes=3)

    async def key_id():
        return (await who.credentials(within())).key_id

    async def renewed():
        return await key_id() == "new"

    async with serve_http1(agent, 0) as port:
        monkeypatch.setenv("AWS_CONTAINER_CREDENTIALS_FULL_URI", f"http://127.0.0.1:{port}/role")
        who = Identity(os.environ, "eu-west-1")
        assert [await key_id(), await key_id()] == ["old", "old"]
        await eventually(renewing.is_set)
        assert await key_id() == "old"
        may_answer.set()
        await eventually(renewed)


async def test_a_web_identity_is_exchanged_and_a_refusal_shows_no_token(monkeypatch, tmp_path):
    async def sts(request):
        if (token := request.form()["WebIdentityToken"]) != "good":
            error = f"<Code>AccessDenied</Code><Message>{token}</Message>"
            return Reply(403, f"<ErrorResponse><Error>{error}</Error></ErrorResponse>".encode())
        keys = {"AccessKeyId": "id", "SecretAccessKey": "s", "SessionToken": "t"}
        text = "".join(f"<{k}>{v}</{k}>" for k, v in (keys | {"Expiration": soon()}).items())
        name = "AssumeRoleWithWebIdentity"
        for tag in ("Credentials", f"{name}Result", f"{name}Response"):
            text = f"<{tag}>{text}</{tag}>"
        return Reply(200, text.encode())

    async with serve_http1(sts, 0) as port:
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{port}")
        monkeypatch.setenv("AWS_ROLE_ARN", "arn:aws:iam::123456789012:role/tidings")
        monkeypatch.setenv("AWS_WEB_IDENTITY_TOKEN_FILE", str(file := tmp_path / "token"))
        who = Identity(os.environ, "eu-west-1")
        file.write_text("stale")
        with pytest.raises(NoCredentials, match=r"credentials \(AccessDenied\)$"):
            await who.credentials(within())
        file.write_text("good")
        keys = await Identity(os.environ, "eu-west-1").credentials(within())
    assert (keys.key_id, keys.secret, keys.token) == ("id", "s", "t")


async def test_without_botocore_the_extra_is_named(monkeypatch):
    monkeypatch.setattr(identity, "find_spec", lambda name: None)
    with pytest.raises(NoCredentials, match=r"install tidings\[aws\]"):
        await Identity({}, "eu-west-1").credentials(within())


@pytest.mark.parametrize(
    ("bucket", "start"),
    [
        ("mail", "https://mail.s3.eu-west-1.amazonaws.com/a%20%C3%BC%2B/id?"),
        ("my.mail", "https://s3.eu-west-1.amazonaws.com/my.mail/a%20%C3%BC%2B/id?"),
    ],
)
async def test_an_upload_is_signed_as_botocore_signs_it(bucket, start):
    """Nothing is sent."""
    names = ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN")
    keys = ("id", "secret", "to/ken+=")
    who = Identity(dict(zip(names, keys, strict=True)), "eu-west-1")
    s3, location = S3(Bucket(f"s3://{bucket}", "eu-west-1"), who), f"s3://{bucket}/a ü+/id"
    with time_machine.travel(datetime(2027, 1, 1, tzinfo=UTC), tick=False):
        url, headers = await s3.upload(location, 7, bytes(32), timedelta(minutes=15))
        request = botocore.awsrequest.AWSRequest(
            "PUT", url.partition("?")[0], headers | {"content-length": "7"}
        )
        credentials = botocore.credentials.Credentials(*keys)
        botocore.auth.S3SigV4QueryAuth(credentials, "s3", "eu-west-1", 900).add_auth(request)
    assert url.startswith(start)
    assert parse_qs(urlsplit(url).query) == parse_qs(urlsplit(request.url).query)
