"""The links that messages carry. They never expire."""

import re
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote
from uuid import UUID

from tidings.model.keyring import Keyring

# Also inside another URL's query, and with the backslashes that chat markup adds.
_TOKEN = re.compile(r"((?:unsubscribe|preferences)(?:/|%2F))(?:\\?[\w-]){24,}", re.ASCII)


def without_tokens(content: Any) -> Any:
    """A message's content for a reader who must not be able to act for its recipient."""
    if isinstance(content, dict):
        return {name: without_tokens(value) for name, value in content.items()}
    if isinstance(content, list):
        return [without_tokens(each) for each in content]
    return _TOKEN.sub(r"\1hidden", content) if isinstance(content, str) else content


@dataclass(frozen=True, slots=True)
class Unsubscribe:
    category: str
    recipient: str | None
    address_hash: bytes


@dataclass(frozen=True, slots=True)
class Links:
    public_url: str
    keyring: Keyring

    def unsubscribe(self, category: str, recipient: str | None, address: str) -> str:
        claims = [category, recipient, self.keyring.address_hash(address).hex()]
        return f"{self.public_url}/unsubscribe/{self.keyring.token('unsubscribe', claims)}"

    def read_unsubscribe(self, token: str) -> Unsubscribe | None:
        claims = self.keyring.claims("unsubscribe", token)
        return Unsubscribe(claims[0], claims[1], bytes.fromhex(claims[2])) if claims else None

    def preferences(self, recipient: str) -> str:
        return f"{self.public_url}/preferences/{self.keyring.token('preferences', recipient)}"

    def read_preferences(self, token: str) -> str | None:
        return self.keyring.claims("preferences", token)

    def console(self, key_id: str) -> str:
        """Signs in with that API key, for as long as the key lasts."""
        return f"{self.public_url}/console/enter/{self.keyring.token('console link', key_id)}"

    def read_console(self, token: str) -> str | None:
        return self.keyring.claims("console link", token)

    def short_code(self, delivery: UUID, url: str) -> str:
        """The same on every attempt, so that a retry's content does not change."""
        return self.keyring.hash("link", delivery.bytes + url.encode())[:8].hex()

    def short(self, code: str) -> str:
        return f"{self.public_url}/l/{code}"

    def receipts(self, provider: str) -> str:
        return f"{self.public_url}/v1/webhooks/{quote(provider)}"
