import asyncio
import json
import sys
from pathlib import Path

import pytest

from tests.support.pipeline import running

CHECKS = (
    "not_a_server_error,status_code_conformance,content_type_conformance,"
    "response_headers_conformance,response_schema_conformance"
)
# A generated config could name any host to call, and the stream does not end.
LEFT_OUT = ("apply_config", "stream_my_inbox")
# Half of the generated requests name things that exist, and so get past the 404.
KNOWN = """
[dictionaries.ids]
values = {ids}
[dictionaries.names]
values = ["mail"]
[parameters]
"path.id" = {{ dictionary = "ids", probability = 0.5 }}
"path.name" = {{ dictionary = "names", probability = 0.5 }}
"path.provider" = {{ dictionary = "names", probability = 0.5 }}
"""


@pytest.mark.timeout(400)
@pytest.mark.parametrize("caller", ["admin", "recipient"])
async def test_generated_requests_get_only_documented_answers(migrated_url, tmp_path, caller):
    async with running(migrated_url, lease=30) as pipeline:
        # The one provider is a stand-in on loopback, and of a kind that calls no recipient's URL.
        mail = await pipeline.stand_in("sendgrid")
        await pipeline.apply(
            providers={"hooks": None, "mail": mail.config()},
            channels={"webhook": None, "email": {"providers": ["mail"]}},
            rules={"ping": {"event": "*", "steps": [{"send": ["inbox", "email"]}]}},
        )
        assert list(pipeline.runtime.config.providers) == ["mail"]
        await pipeline.emit(id="ada", to={"id": "ada", "email": "ada@example.com"})
        ids = ["ada", *(each["id"] for each in (await pipeline.finished("ada"))["deliveries"])]
        (tmp_path / "schemathesis.toml").write_text(KNOWN.format(ids=json.dumps(ids)))
        secret, paths = pipeline.key, "--exclude-path-regex"
        if caller == "recipient":
            secret = (await pipeline.call("POST", "/v1/recipients/ada/token"))["token"]
            paths = "--include-path-regex"

        fuzzer = await asyncio.create_subprocess_exec(
            Path(sys.executable).with_name("schemathesis"),
            *("run", f"{pipeline.url}/openapi.json", "--url", pipeline.url, "--max-redirects=0"),
            *("--header", f"Authorization: Bearer {secret}", paths, "^/v1/me/"),
            *(f"--exclude-operation-id={name}" for name in LEFT_OUT),
            *("--checks", CHECKS, "--phases=coverage,fuzzing", "--seed=1", "--max-examples=15"),
            *("--generation-database=none", "--suppress-health-check=all", "--no-shrink"),
            *("--warnings=off", "--no-color", "--request-timeout=60"),
            cwd=tmp_path,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.STDOUT,
        )
        try:
            report = (await fuzzer.communicate())[0].decode()
        finally:
            if fuzzer.returncode is None:
                fuzzer.kill()
        print(report)
        assert fuzzer.returncode == 0
