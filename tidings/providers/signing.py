"""Standard Webhooks signatures, which we send and Resend sends us."""

import hmac
from base64 import b64decode, b64encode
from contextlib import suppress
from functools import lru_cache
from typing import Annotated

from pydantic import AfterValidator, SecretStr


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


def sign(secret: str, id: str, timestamp: str, body: bytes) -> str:
    signed = f"{id}.{timestamp}.".encode(errors="replace") + body
    return "v1," + b64encode(hmac.digest(signing_key(secret), signed, "sha256")).decode()


def _checked(secret: SecretStr) -> SecretStr:
    signing_key(secret.get_secret_value())
    return secret


SigningSecret = Annotated[SecretStr, AfterValidator(_checked)]
