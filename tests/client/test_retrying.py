"""The client against a server that misbehaves on cue."""

import json
import pickle
import subprocess
import sys
import threading
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from email.utils import format_datetime
from enum import Enum
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from uuid import UUID

import pytest
from tenacity import Retrying

from tidings import client
from tidings.client import AsyncClient, Client, clients
from tidings.model.emitting import plain

ACCEPTED = (202, {}, {"id": "e1", "status": "accepted"})
HANG_UP = (None, {}, None)


class Scripted(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.seen.append((self.path, self.headers["Authorization"], body))
        status, headers, answer = self.server.script.pop(0)
        if status:
            self.send_response(status)
            for name, value in headers.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(answer if isinstance(answer, bytes) else json.dumps(answer).encode())

    do_GET = do_DELETE = do_POST

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Scripted) as server:
        server.seen, server.script, server.waits = [], [], []
        server.url = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setenv("TIDINGS_URL", server.url)
        monkeypatch.setenv("TIDINGS_API_KEY", "the-key\n")
        monkeypatch.setattr(
            clients, "Retrying", lambda **policy: Retrying(sleep=server.waits.append, **policy)
        )
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def test_every_try_of_an_event_has_the_same_id(server):
    server.script = [HANG_UP, (503, {}, b""), (502, {}, b"<html>"), ACCEPTED]
    with Client() as tidings:
        assert tidings.emit("ping", to="ada").status == "accepted"
    assert len(server.seen) == 4
    ((path, authorization, body),) = set(server.seen)
    assert (path, authorization) == ("/v1/events", "Bearer the-key")
    assert UUID(json.loads(body)["id"])


async def test_the_async_client_tries_again_too(server):
    server.script = [HANG_UP, (207, {}, {"results": [ACCEPTED[2]]})]
    async with AsyncClient() as tidings:
        (result,) = await tidings.emit_batch({"type": "ping", "to": each} for each in ["ada"])
    assert result.status == "accepted"
    assert server.seen[0] == server.seen[1]


@pytest.mark.parametrize("as_date", [False, True])
def test_it_waits_as_long_as_it_is_asked_to(server, as_date):
    later = format_datetime(datetime.now(UTC) + timedelta(seconds=40), usegmt=True)
    server.script = [(429, {"Retry-After": later if as_date else "40"}, {}), ACCEPTED]
    Client().emit("ping", to="ada")
    assert 20 < server.waits[0] <= 40


def test_a_very_long_wait_is_left_to_the_caller(server):
    server.script = [(429, {"Retry-After": "3600"}, {})]
    with pytest.raises(client.RateLimited) as raised:
        Client().emit("ping", to="ada")
    assert (raised.value.retry_after, server.waits) == (3600, [])


def test_it_gives_up_after_its_retries(server):
    server.script = [HANG_UP] * 3
    with pytest.raises(client.ServiceUnavailable, match=server.url):
        Client(retries=2).emit("ping", to="ada")
    assert len(server.seen) == 3


def test_a_replay_that_may_have_happened_is_not_repeated(server):
    server.script = [HANG_UP]
    with pytest.raises(client.ServiceUnavailable):
        Client().retry_delivery("d1")
    assert len(server.seen) == 1


@pytest.mark.parametrize("status", [200, 301, 400, 404])
def test_another_server_is_not_mistaken_for_tidings(server, status):
    server.script = [(status, {}, b"<html>")]
    with pytest.raises(client.TidingsError, match="check TIDINGS_URL") as raised:
        Client().get_event("e1")
    assert type(raised.value) is client.TidingsError


def test_lists_are_paged_on_demand_and_new_fields_are_kept(server):
    first = {"id": "d1", "status": "teleported", "due_at": "2027-01-05T09:00:00Z", "warp": 9}
    server.script = [
        (200, {}, {"items": [first], "next": "c/1", "total": 2}),
        (200, {}, {"items": [{"id": "d2"}], "next": None}),
    ]
    deliveries = Client(f"{server.url}/under/v1/").list_deliveries(recipient=7)
    one = next(deliveries)
    assert (one.status, one.raw["warp"], len(server.seen)) == ("teleported", 9, 1)
    assert one.due_at == datetime(2027, 1, 5, 9, tzinfo=UTC)
    assert [each.id for each in deliveries] == ["d2"]
    assert server.seen[1][0] == "/under/v1/deliveries?recipient=7&cursor=c%2F1"


@pytest.mark.parametrize("url", ["localhost:8000", "ftp://host", "http://", "http://a:b:c"])
def test_a_malformed_url_names_its_variable(url):
    with pytest.raises(client.Invalid, match="TIDINGS_URL"):
        Client(url)


class Size(Enum):
    LARGE = "L"


@dataclass
class Line:
    price: Decimal


@pytest.mark.parametrize(
    ("value", "sent"),
    [
        (datetime(2027, 1, 5, 9, tzinfo=UTC), "2027-01-05T09:00:00+00:00"),
        (date(2027, 1, 5), "2027-01-05"),
        (time(9), "09:00:00"),
        (timedelta(minutes=90), "1h30m"),
        (Decimal("19.90"), 19.9),
        (Decimal(10**30), 10**30),
        (Decimal("1.000000000000000001"), "1.000000000000000001"),
        ({UUID(int=1): Size.LARGE}, {"00000000-0000-0000-0000-000000000001": "L"}),
        ((Line(Decimal(2)), {"b", "a"}), [{"price": 2}, ["a", "b"]]),
        (b"hi", "aGk="),
    ],
)
def test_python_values_become_json(value, sent):
    assert plain(value) == sent


@pytest.mark.parametrize("value", [object(), float("nan"), Decimal("Infinity")])
def test_a_value_with_no_json_form_is_named(value):
    with pytest.raises(client.Invalid, match=r"^data\.lines\[1\]: "):
        Client().emit("ping", to="ada", data={"lines": [1, value]})


def test_a_refusal_survives_pickling():
    error = client.TooLarge([client.FieldError("data", "too much")])
    copy = pickle.loads(pickle.dumps(error))
    assert (type(copy), str(copy), copy.errors) == (client.TooLarge, "data: too much", error.errors)


def test_importing_the_client_loads_no_server_code():
    code = "import sys, tidings.client; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"pydantic", "sqlalchemy", "fastapi", "jinja2", "aio_pika"} & set(loaded)
    ours = {name.split(".")[1] for name in loaded if name.startswith("tidings.")}
    assert ours == {"client", "model"}


def test_a_delete_that_an_unanswered_try_carried_out_succeeds(server):
    server.script = [HANG_UP, (404, {}, {}), (429, {}, {}), (404, {}, {})]
    with Client() as tidings:
        assert tidings.delete_schedule("s") is None
        with pytest.raises(client.TidingsError, match="404"):
            tidings.delete_schedule("s")
