"""Who this process is to AWS: the keys in its environment, or else its role."""

import asyncio
import time
from collections.abc import Mapping
from contextlib import suppress
from importlib.util import find_spec
from typing import Any

from tidings.model.environment import setting
from tidings.model.errors import Invalid
from tidings.providers.aws.sigv4 import Credentials

_VARIABLES = ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN")
# botocore renews a role's keys some minutes before they end, but only when it is asked.
_ASK_EVERY, _USABLE_FOR, _ASK_AFTER_FAILURE = 30.0, 300.0, 5.0
_NONE = "no AWS credentials: set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or "


class NoCredentials(Exception):
    """Its text is safe to show."""


class Identity:
    def __init__(self, environ: Mapping[str, str], region: str) -> None:
        self._environ, self._region = environ, region
        # The latest that it gave out.
        self.known: Credentials | None = None
        self._role: Any = None
        self._asking: asyncio.Task[None] | None = None
        self._ask_at = self._usable_until = 0.0
        self._trouble = "AWS has not given the role's credentials in time"

    async def credentials(self, deadline: float) -> Credentials:
        """It waits, until `deadline` on the event loop's clock, only if it has none to use."""
        try:
            key_id, secret, token = (setting(name, self._environ) for name in _VARIABLES)
        except Invalid as error:
            raise NoCredentials(str(error)) from None
        if key_id and secret:
            self.known = Credentials(key_id, secret, token)
            return self.known
        if self._asking is None and time.monotonic() >= self._ask_at:
            self._asking = asyncio.create_task(self._ask())
        if self._asking and time.monotonic() >= self._usable_until:
            with suppress(TimeoutError):
                async with asyncio.timeout_at(deadline):
                    await asyncio.shield(self._asking)
        if self.known is None or time.monotonic() >= self._usable_until:
            raise NoCredentials(self._trouble)
        return self.known

    async def _ask(self) -> None:
        rest = _ASK_AFTER_FAILURE
        try:
            self.known = await asyncio.to_thread(self._of_role)
            rest, self._usable_until = _ASK_EVERY, time.monotonic() + _USABLE_FOR
        except NoCredentials as error:
            self._trouble = str(error)
        except Exception as error:
            # Only its name: the text may quote a token.
            name = type(error).__name__
            if isinstance(answer := getattr(error, "response", None), dict):
                name = answer.get("Error", {}).get("Code") or name
            self._trouble = f"AWS did not give the role's credentials ({name})"
        finally:
            self._asking, self._ask_at = None, time.monotonic() + rest

    def _of_role(self) -> Credentials:
        if self._role is None:
            if find_spec("botocore") is None:
                raise NoCredentials(_NONE + "install tidings[aws] to use a role")
            from botocore.session import Session

            session = Session()
            # So that a web identity is exchanged in this region, and not at the global endpoint.
            session.set_config_variable("region", self._region)
            if (role := session.get_credentials()) is None:
                raise NoCredentials(_NONE + "give this process a role")
            self._role = role
        keys = self._role.get_frozen_credentials()
        return Credentials(keys.access_key, keys.secret_key, keys.token)
