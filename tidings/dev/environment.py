"""The variables that describe a running stack, and the file that hands them to other programs."""

import re
import shlex
from collections.abc import Mapping
from pathlib import Path

from tidings.dev.server import HOST, is_free, kept_port, kept_secret, write_private
from tidings.dev.stack import Stack
from tidings.model.environment import setting
from tidings.model.errors import Invalid

_USUAL_PORT = 8000


def given(name: str) -> str | None:
    return setting(name) or None


def choose_port(asked: int | None, folder: Path) -> int:
    if asked is None and is_free(_USUAL_PORT):
        return _USUAL_PORT
    if not asked:
        return kept_port(folder / "api.port")
    if not is_free(asked):
        raise Invalid.at("--port", f"{asked} is in use; choose another, or leave it out")
    return asked


def describe(stack: Stack, port: int) -> dict[str, str]:
    url = f"http://{HOST}:{port}"
    return {
        "TIDINGS_DATABASE_URL": stack.database_url,
        "TIDINGS_AMQP_URL": stack.amqp_url,
        "TIDINGS_SMTP_URL": stack.mailpit.url,
        "TIDINGS_MAILPIT_URL": stack.mailpit.web_url,
        "TIDINGS_SECRET_KEY": given("TIDINGS_SECRET_KEY") or kept_secret(stack.folder / "secret"),
        "TIDINGS_PUBLIC_URL": given("TIDINGS_PUBLIC_URL") or url,
        "TIDINGS_URL": url,
    }


def write_env(file: Path, variables: Mapping[str, str]) -> None:
    write_private(file, "".join(f"{name}={_quoted(value)}\n" for name, value in variables.items()))


def _quoted(value: str) -> str:
    # Only where a shell needs it, since plainer readers take quotes as part of the value.
    return shlex.quote(value) if re.search(r"""[\s&;|<>()$`'"\\]""", value) else value
