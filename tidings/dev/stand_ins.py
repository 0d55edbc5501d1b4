"""Provider stand-ins for a config that asks for them, so that every channel works with no account.

`${STANDIN_TWILIO_BASE_URL}` starts the stand-in for the type `twilio`, and holds the `base_url`
that reaches it. So for every other key of that provider's config. Receipts are posted for the
provider that is named after the type.
"""

import json
import re
from collections.abc import Mapping
from contextlib import AsyncExitStack

from tidings.model.errors import Invalid
from tidings.testing.standins import StandIns

_WANTED = re.compile(r"\$\{STANDIN_([A-Z0-9]+)_\w+\}")


class WantedStandIns:
    def __init__(self, running: AsyncExitStack, environ: dict[str, str]) -> None:
        self._running = running
        self._environ = environ
        self._started: set[str] = set()

    async def provide(self, files: Mapping[str, str]) -> None:
        """Start those that `files` name, and add their variables to the environment."""
        for file, text in files.items():
            for kind in sorted(set(map(str.lower, _WANTED.findall(text))) - self._started):
                try:
                    stand_ins = StandIns([kind], public_url=self._environ["TIDINGS_URL"])
                except LookupError as error:
                    raise Invalid.at(file, str(error)) from None
                await self._running.enter_async_context(stand_ins)
                self._started.add(kind)
                for key, value in stand_ins[kind].config().items():
                    name = f"STANDIN_{kind}_{key}".upper()
                    self._environ[name] = value if isinstance(value, str) else json.dumps(value)
