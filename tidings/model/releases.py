"""The releases, for saying which of them added something."""

from enum import StrEnum
from typing import NamedTuple


class Release(StrEnum):
    """Each is its schema's number, so they compare by age.

    Until it is released, the last has the number of its first migration.
    """

    FIRST = "0001"
    SECOND = "0017"
    THIRD = "0020"
    FOURTH = "0021"


LATEST = max(Release)


class Addition(NamedTuple):
    # Worded to begin a sentence.
    what: str
    since: Release
