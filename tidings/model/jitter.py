"""Jitter that repeats: a hash of an id, which only ever makes things later."""

from datetime import timedelta
from hashlib import blake2b


def jitter(seed: object, spread: timedelta) -> timedelta:
    """A delay within `spread`, the same for the same seed."""
    fraction = int.from_bytes(blake2b(str(seed).encode(), digest_size=6).digest()) / 2**48
    return spread * fraction
