"""Standard Webhooks secrets."""

from base64 import b64decode
from contextlib import suppress
from functools import lru_cache


@lru_cache(maxsize=4096)
def signing_key(secret: str) -> bytes:
    """The bytes of a secret, with or without its prefix and padding."""
    text = secret.strip().removeprefix("whsec_").rstrip("=")
    with suppress(ValueError):
        if key := b64decode(text + "=" * (-len(text) % 4), validate=True):
            return key
    raise ValueError(
        "a signing secret is base64, with or without whsec_ in front; "
        "`openssl rand -base64 32` makes one"
    )
