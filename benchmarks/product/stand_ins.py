"""SendGrid, Twilio and FCM on one loopback port, as cheaply as they can be had.

They send signed receipts as the real ones do: SendGrid in a batch each second, and Twilio in two
requests for each text. GET /owed gives the number of receipts that are still to come, and
GET /reset gives the calls by address and clears them.
"""

import asyncio
import hmac
import json
import sys
import time
from base64 import b64encode
from collections import Counter
from urllib.parse import parse_qsl, urlencode, urlsplit
from uuid import uuid4
from zlib import crc32

import aiohttp
import uvloop
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec, rsa
from cryptography.hazmat.primitives.hashes import SHA256
from pydantic_core import from_json, to_json

from benchmarks import sink
from tidings.providers.email.api import ID_KEY
from tidings.testing.keys import p256_key, pem

SENDER = "Tracker <tracker@example.com>"
_TOKEN = "a token for the benchmarks"
_KEY = p256_key("benchmarks")


def providers(url):
    """Their entries in a config."""
    form = serialization.Encoding.DER, serialization.PublicFormat.SubjectPublicKeyInfo
    account = {
        "project_id": "tracker",
        "client_email": "tracker@example.com",
        "private_key": pem(rsa.generate_private_key(65537, 2048)),
        "token_uri": f"{url}/token",
    }
    keys = {
        "sendgrid": {
            "api_key": _TOKEN,
            "from": SENDER,
            "webhook_key": b64encode(_KEY.public_key().public_bytes(*form)).decode(),
        },
        "twilio": {"account_sid": "AC1", "auth_token": _TOKEN, "from": "+15005550006"},
        "fcm": {"service_account": json.dumps(account)},
    }
    return {name: {"type": name, "base_url": url} | each for name, each in keys.items()}


def opens(address):
    """A third of people open their email."""
    return crc32(address.encode()) % 3 == 0


class Services:
    def __init__(self, api, tasks):
        self._api, self._tasks = api, tasks
        self._calls, self._email_events, self._owed = Counter(), [], 0

    def answer(self, path, body):
        """A status, more headers, and JSON."""
        match path.rpartition(b"/")[2]:
            case b"send":
                return 202, b"x-message-id: %s\r\n" % self._email(from_json(body)).encode(), None
            case b"Messages.json":
                return 201, b"", {"sid": self._text(dict(parse_qsl(body.decode())))}
            case b"messages:send":
                self._calls[from_json(body)["message"]["token"]] += 1
                return 200, b"", {"name": f"projects/tracker/messages/{uuid4().hex}"}
            case b"token":
                return 200, b"", {"access_token": "token", "expires_in": 3599}
            case b"owed":
                return 200, b"", self._owed
            case b"reset":
                calls, self._calls = self._calls, Counter()
                return 200, b"", calls
        return 404, b"", None

    def _email(self, mail):
        [person] = mail["personalizations"]
        id, address = uuid4().hex, person["to"][0]["email"]
        self._calls[address] += 1
        about = {"email": address, "sg_message_id": f"{id}.filter", "timestamp": int(time.time())}
        about[ID_KEY] = person["custom_args"][ID_KEY]
        events = [about | {"event": "delivered", "response": "250 OK"}]
        if opens(address):
            events.append(about | {"event": "open"})
        self._email_events += events
        self._owed += len(events)
        return id

    async def report_emails(self):
        while True:
            await asyncio.sleep(1)
            while events := self._email_events[:1000]:
                del self._email_events[: len(events)]
                body, timestamp = to_json(events), str(int(time.time()))
                signature = _KEY.sign(timestamp.encode() + body, ec.ECDSA(SHA256()))
                headers = {
                    "x-twilio-email-event-webhook-timestamp": timestamp,
                    "x-twilio-email-event-webhook-signature": b64encode(signature).decode(),
                }
                await self._post("/v1/webhooks/sendgrid", body, headers)
                self._owed -= len(events)

    def _text(self, form):
        sid = f"SM{uuid4().hex}"
        self._calls[form["To"]] += 1
        self._owed += 1
        self._tasks.create_task(self._report_text(sid, form))
        return sid

    async def _report_text(self, sid, form):
        url = urlsplit(form["StatusCallback"])._replace(fragment="")
        for status in "sent", "delivered":
            await asyncio.sleep(0.3)
            fields = {"MessageSid": sid, "MessageStatus": status, "To": form["To"]}
            signed = url.geturl() + "".join(name + value for name, value in sorted(fields.items()))
            signature = b64encode(hmac.digest(_TOKEN.encode(), signed.encode(), "sha1")).decode()
            headers = {"x-twilio-signature": signature}
            await self._post(f"{url.path}?{url.query}", urlencode(fields).encode(), headers)
        self._owed -= 1

    async def _post(self, path, body, headers):
        async with self._api.post(path, data=body, headers=headers) as answer:
            answer.raise_for_status()
            await answer.read()


class Http(sink.Http):
    def __init__(self, services):
        self._services = services

    def on_message_complete(self):
        status, headers, value = self._services.answer(self.url, self.body)
        body = b"" if value is None else to_json(value)
        self.write(
            b"HTTP/1.1 %d OK\r\n%scontent-length: %d\r\n\r\n%s" % (status, headers, len(body), body)
        )


async def serve(port, api_url):
    async with aiohttp.ClientSession(api_url) as api, asyncio.TaskGroup() as tasks:
        services = Services(api, tasks)
        loop = asyncio.get_running_loop()
        await loop.create_server(lambda: Http(services), "127.0.0.1", int(port), backlog=4096)
        await services.report_emails()


if __name__ == "__main__":
    uvloop.run(serve(*sys.argv[1:]))
