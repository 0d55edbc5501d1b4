"""Text from a provider, made safe to store, log and show."""

import re
from collections.abc import Iterable
from urllib.parse import quote

from pydantic import BaseModel, SecretStr

_LIMIT = 300
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff]")
# A URL's credentials, path and query can each be a secret. Its host is not.
_URL = re.compile(r"(\w{2,10}://)(?:[^\s/]*@)?([^\s/?#'\"<>]+)[^\s'\"<>]*")


def secrets_of(spec: BaseModel) -> list[str]:
    values = (each for _, v in spec for each in (v if isinstance(v, tuple | list) else [v]))
    return [each.get_secret_value() for each in values if isinstance(each, SecretStr)]


def clean(text: object, secrets: Iterable[str] = ()) -> str:
    """One short printable line, without the secrets and with URLs cut down to their host."""
    line = str(text)
    for secret in sorted(filter(None, secrets), key=len, reverse=True):
        # Hiding a placeholder such as "x" would only garble the text.
        if len(secret) > 3:
            escaped = quote(secret, safe="", errors="replace")
            line = line.replace(secret, "***").replace(escaped, "***")
    line = _URL.sub(r"\1\2", line[: _LIMIT * 10])
    line = " ".join(_UNPRINTABLE.sub(" ", line).split())
    return line if len(line) <= _LIMIT else line[: _LIMIT - 1] + "…"
