import os

import pytest

from tidings.cli.environment import credentials, database_settings
from tidings.client import Client
from tidings.config.loader import load
from tidings.model.environment import setting
from tidings.model.errors import Invalid

CALLBACK = load({"c.yaml": 'callbacks: {app: {url: "https://example.com/${P}", secret: "${KEY}"}}'})


@pytest.fixture
def in_file(tmp_path, monkeypatch):
    def put(name, content):
        (tmp_path / name).write_bytes(content)
        monkeypatch.delenv(name, raising=False)
        monkeypatch.setenv(f"{name}_FILE", str(tmp_path / name))

    return put


@pytest.mark.parametrize("saved", [b"%s", b"%s\n", b"%s\r\n", b"\xef\xbb\xbf%s\r\n\r\n"])
def test_a_file_gives_the_same_value_however_an_editor_saved_it(in_file, saved):
    in_file("TIDINGS_DATABASE_URL", saved % b"postgres:///x")
    in_file("TIDINGS_SECRET_KEY", saved % (b"n" * 16 + b"," + b"o" * 16))
    in_file("TIDINGS_URL", saved % b"http://localhost:1")
    in_file("TIDINGS_API_KEY", saved % b"key")
    in_file("KEY", saved % b"a2V5")
    in_file("P", saved % b"in")
    settings = database_settings()
    assert (settings.database_url, settings.secret_keys) == ("postgres:///x", ("n" * 16, "o" * 16))
    assert credentials() == ("http://localhost:1", "key")
    client = Client()
    assert (client._url.port, client._headers["Authorization"]) == (1, "Bearer key")
    assert CALLBACK.callbacks["app"].resolve(os.environ) == ("https://example.com/in", "a2V5")


@pytest.mark.parametrize(
    ("make", "said"),
    [
        (lambda path: None, r"cannot be read \(No such file"),
        (lambda path: path.write_text(" \n"), "is empty"),
        (lambda path: path.write_text("hunter2\nhunter2\n"), "several lines"),
        (lambda path: path.write_text("hunter2", "utf-16"), "save it as UTF-8"),
        (lambda path: path.write_text("x" * (2**20 + 1)), "larger than 1 MiB"),
        (lambda path: path.mkdir(), "a folder or a pipe"),
        (os.mkfifo, "a folder or a pipe"),
    ],
)
def test_a_file_that_is_no_use_is_named_by_its_variable(tmp_path, make, said):
    make(tmp_path / "hunter2")
    with pytest.raises(Invalid, match=f"^A_FILE: .*{said}") as refusal:
        setting("A", {"A_FILE": str(tmp_path / "hunter2")})
    assert "hunter2" not in str(refusal.value)


def test_both_may_be_set_only_if_one_is_blank(in_file):
    in_file("KEY", b"a2V5")
    entry, environ = CALLBACK.callbacks["app"], {**os.environ, "P": "in", "P_FILE": ""}
    assert entry.resolve(environ | {"KEY": ""})[1] == "a2V5"
    with pytest.raises(Invalid, match=r"^callbacks.app.secret: KEY_FILE: KEY is set too; unset"):
        entry.resolve(environ | {"KEY": "a2V5"})
