"""What the email stand-ins share."""

import json
from collections.abc import Mapping
from email.utils import getaddresses
from typing import Any, ClassVar

from tidings.model.outcomes import ReceiptKind
from tidings.testing.standin import Fault, HttpStandIn, Received, Rejected

ID_KEY = "tidings_id"
DEAD = "550 5.1.1 The email account that you tried to reach does not exist"
BLOCKED = "550 5.7.1 Your IP address is blocked"


class EmailStandIn(HttpStandIn):
    """Look-ups report every message that was taken as delivered."""

    api_key: ClassVar[str] = "stand-in-api-key"

    def entry(self, **keys: Any) -> dict[str, Any]:
        return {"type": self.type, "base_url": self.url, "from": "Shop <shop@example.com>", **keys}

    def admit(self, allowed: bool) -> None:
        if not allowed:
            raise Rejected(self.refuse(Fault.BAD_CREDENTIAL, 0))

    def find(self, provider_id: str) -> Received | None:
        return next((each for each in self.received if each.provider_id == provider_id), None)


def require(rule: object, otherwise: str) -> None:
    if not rule:
        raise ValueError(otherwise)


def only_keys(body: Mapping[str, Any], known: str) -> None:
    require(set(body) <= set(known.split()), f"unknown fields among {sorted(body)}")


def one_address(header: str) -> str:
    [(_, address)] = getaddresses([header])
    require("@" in address, f"not an address: {header}")
    return address


def encode(event: object) -> bytes:
    return json.dumps(event, ensure_ascii=False).encode()


Events = Mapping[ReceiptKind, dict[str, Any]]
