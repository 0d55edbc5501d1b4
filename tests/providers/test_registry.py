import re
import sys
from datetime import UTC, datetime
from pathlib import Path

import pytest
from ruamel.yaml import YAML

from tidings.providers import Accepted, Content, Message
from tidings.providers.registry import provider_class, provider_types

DOCS = (Path(__file__).parents[2] / "docs" / "plug-ins.md").read_text()


def block(language):
    return re.search(rf"```{language}\n(.*?)```", DOCS, re.S)[1]


@pytest.fixture
def install(tmp_path, monkeypatch):
    def installed(entry_points):
        (tmp_path / "tidings_file.py").write_text(block("python"))
        info = tmp_path / "tidings_file-1.0.dist-info"
        info.mkdir()
        (info / "METADATA").write_text("Name: tidings-file\nVersion: 1.0\n")
        (info / "entry_points.txt").write_text(entry_points)
        monkeypatch.syspath_prepend(tmp_path)

    yield installed
    provider_class.cache_clear()
    sys.modules.pop("tidings_file", None)


async def test_the_documented_plug_in_is_found_and_sends(install, tmp_path, monkeypatch):
    install(block("toml").replace("project.entry-points.", "").replace('"', ""))
    monkeypatch.chdir(tmp_path)
    [(name, entry)] = YAML(typ="safe").load(block("yaml"))["providers"].items()
    adapter = provider_class(entry["type"])
    provider = adapter(name, adapter.spec_type.model_validate(entry))
    message = Message(
        id="1", address="+12025550143", content=Content(body="Hi"), now=datetime.now(UTC)
    )
    assert await provider.send(message) == Accepted(delivered=True)
    assert (tmp_path / "sms" / "1.txt").read_text() == "+12025550143\nHi"
    assert "file" in provider_types()


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("sendgird", "did you mean 'sendgrid'"),
        ("SMTP", "did you mean 'smtp'"),
        ("base", "unknown provider type"),
        ("broken", "cannot be loaded"),
        ("odd", "subclass of Provider"),
    ],
)
def test_a_type_that_cannot_be_used_says_why(install, name, message):
    install("[tidings.providers]\nbroken = no_such_module:X\nodd = tidings_file:FileSpec\n")
    with pytest.raises(ValueError, match=message):
        provider_class(name)


def test_a_plug_in_keeps_a_name_that_a_later_release_has_built_in(install):
    provider_class.cache_clear()
    line = block("toml").replace("project.entry-points.", "").replace('"', "")
    install(re.sub(r"(?m)^file\b", "whatsapp", line))
    assert provider_class("whatsapp").__module__ == "tidings_file"
