"""Keeps the live config in step with a folder as it is edited."""

import asyncio
import sys
from collections.abc import Awaitable, Callable, Mapping
from pathlib import Path

from tidings.config.folder import read_folder
from tidings.config.loader import load
from tidings.model.errors import ServiceUnavailable, TidingsError

_PAUSE = 0.3


class Watch:
    """`files` is what is live already. `apply` makes other files live."""

    def __init__(
        self,
        folder: Path,
        files: Mapping[str, str],
        apply: Callable[[Mapping[str, str]], Awaitable[None]],
    ) -> None:
        self._folder = folder
        self._apply = apply
        # The folder's files, or why it could not be read.
        self._handled: Mapping[str, str] | str = files
        self._last_seen: Mapping[str, str] | str = files

    async def follow(self) -> None:
        while True:
            await asyncio.sleep(_PAUSE)
            await self.look()

    async def look(self) -> None:
        seen = await asyncio.to_thread(self._read)
        # Editors save in several steps, so act on what two looks in a row agree on.
        settled, self._last_seen = seen == self._last_seen, seen
        if not settled or seen == self._handled:
            return
        try:
            if isinstance(seen, str):
                raise TidingsError(seen)
            await asyncio.to_thread(load, seen)
            await self._apply(seen)
        except ServiceUnavailable:
            # Nothing is wrong with the save: the next look tries it again.
            return
        except TidingsError as error:
            print(f"{error}\nNot applied: the last good config stays live.", file=sys.stderr)
        self._handled = seen

    def _read(self) -> Mapping[str, str] | str:
        try:
            return read_folder(self._folder)
        except TidingsError as error:
            return str(error)
