"""Whatever a provider signs, its adapter answers with receipts or a clear refusal."""

import copy
import json
from contextlib import suppress
from dataclasses import replace
from random import Random

from tests.providers.conformance import RECEIPT_URL, rig
from tests.providers.test_conformance import WITH_RECEIPTS, each
from tidings.model.errors import Invalid
from tidings.model.keyring import Keyring
from tidings.model.keys import NO_TENANT
from tidings.providers.base import BadSignature
from tidings.testing import mail
from tidings.tracking.applying import cleaned

KEYRING = Keyring(b"root")
TEXTS = ["", " ", "\x00", "é\u2028", "-1", "1e999", "9" * 5000, "0001-01-01T00:00:00+23:59", "a@"]
VALUES = [*TEXTS, "\ud83d", None, True, -1, 1e300, 10**30, [], {}, [None], [[{}]], {"": []}]


def places(value):
    keys = list(value) if isinstance(value, dict) else range(len(value))
    for key in keys:
        yield value, key
        if isinstance(value[key], dict | list):
            yield from places(value[key])


def spoiled(document, random):
    """With one part, or the whole, replaced or left out."""
    holder = [copy.deepcopy(document)]
    parent, key = random.choice(list(places(holder)))
    if parent is not holder and random.random() < 0.15:
        del parent[key]
    else:
        parent[key] = random.choice(VALUES)
    return holder[0]


@each(WITH_RECEIPTS)
async def test_a_receipt_with_any_part_spoiled_is_read_or_refused(case, monkeypatch):
    random, read = Random(1), 0

    def encode(event):
        return json.dumps(spoiled(event, random) if random.random() < 0.7 else event).encode()

    # The email stand-ins sign what this gives. The others sign a form made from the message.
    monkeypatch.setattr(mail, "encode", encode)
    async with rig(case) as r:
        await r.send()
        for _ in range(300):
            part = random.choice(["address", "provider_id", "delivery_id"])
            message = replace(r.stand_in.received[0], **{part: random.choice(TEXTS)})
            kind = random.choice(sorted(r.stand_in.receipt_kinds))
            request = r.stand_in.receipt(kind, message, RECEIPT_URL)
            with suppress(BadSignature, Invalid):
                for receipt in await r.provider.receive(request):
                    cleaned(KEYRING, r.provider.name, NO_TENANT, receipt, request.now)
                    read += 1
    assert read > 30
