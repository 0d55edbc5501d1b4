"""Where commands find the API and the database: in variables, or else a `tidings dev` nearby."""

import os
import shlex
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from tidings.model import addresses
from tidings.model.environment import is_set, setting
from tidings.model.errors import Invalid

if TYPE_CHECKING:
    from tidings.model.settings import Settings

_DEV_ENV = Path(".tidings/env")


def dev_environment() -> dict[str, str]:
    """The variables of a `tidings dev` that runs in this folder, if there is one."""
    with suppress(OSError, ValueError):
        pairs = (word.partition("=") for word in shlex.split(_DEV_ENV.read_text()))
        return {name: value for name, _, value in pairs}
    return {}


def credentials() -> tuple[str, str]:
    url, key = setting("TIDINGS_URL"), setting("TIDINGS_API_KEY")
    dev = {} if url and key else dev_environment()
    # The development key goes to the development server only, and no other key goes there.
    if not key and addresses.api_root(url) in ("", dev.get("TIDINGS_URL")):
        url, key = dev.get("TIDINGS_URL", ""), dev.get("TIDINGS_API_KEY", "")
    url = url or dev.get("TIDINGS_URL", "")
    if not url:
        raise Invalid.at("TIDINGS_URL", "set it to the API's URL, or run `tidings dev` here")
    if not (key and key.isascii() and key.isprintable()):
        raise Invalid.at("TIDINGS_API_KEY", "set it to a key from `tidings keys create`")
    try:
        return addresses.parse_url(url), key
    except ValueError:
        raise Invalid.at("TIDINGS_URL", "write a full URL, such as http://localhost:8000") from None


def database_settings() -> "Settings":
    from tidings.model.settings import Settings

    return Settings.from_env(os.environ if is_set("TIDINGS_DATABASE_URL") else dev_environment())
