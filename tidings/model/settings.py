"""What a server process reads from its environment."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field

from tidings.model import addresses
from tidings.model.durations import parse_duration
from tidings.model.environment import setting
from tidings.model.errors import Invalid
from tidings.model.files import Bucket
from tidings.model.sign_on import SignOn

_MIN_SECRET = 16
_LOG_LEVELS = ("debug", "info", "warning", "error")


@dataclass(frozen=True, slots=True, kw_only=True)
class Settings:
    database_url: str = field(repr=False)
    amqp_url: str | None = field(default=None, repr=False)
    # The current key first, then any that are being retired.
    secret_keys: tuple[str, ...] = field(default=(), repr=False)
    public_url: str = "http://localhost:8000"
    # Patterns of the only addresses that may be sent to. Empty: all.
    only_to: tuple[str, ...] = ()
    # Seconds for which claimed work belongs to a process that has gone quiet.
    lease: float = 30.0
    queue_type: str = "classic"
    log_level: str = "info"
    # An exchange to consume events from, and its broker if that is not `amqp_url`.
    ingest_exchange: str | None = None
    ingest_routing_keys: tuple[str, ...] = ("#",)
    ingest_url: str | None = field(default=None, repr=False)
    sign_on: SignOn | None = None
    # Where uploaded files go. None: into the database.
    bucket: Bucket | None = None
    # Where `${NAME}` in the config is looked up.
    environ: Mapping[str, str] = field(default_factory=dict, repr=False)

    @classmethod
    def from_env(cls, environ: Mapping[str, str] = os.environ) -> "Settings":
        def read(name: str, default: str = "") -> str:
            return setting(f"TIDINGS_{name}", environ) or default

        def listed(name: str) -> tuple[str, ...]:
            return tuple(filter(None, map(str.strip, read(name).split(","))))

        if not read("DATABASE_URL"):
            raise Invalid.at(
                "TIDINGS_DATABASE_URL", "set it, as postgres://USER:PASSWORD@HOST/NAME"
            )
        if any(len(key) < _MIN_SECRET for key in listed("SECRET_KEY")):
            raise Invalid.at(
                "TIDINGS_SECRET_KEY",
                f"use at least {_MIN_SECRET} characters; `openssl rand -hex 32` makes a good key",
            )
        if read("ONLY_TO") and not listed("ONLY_TO"):
            raise Invalid.at("TIDINGS_ONLY_TO", "list patterns such as *@example.com, or unset it")
        if read("QUEUE_TYPE", "classic") not in ("classic", "quorum"):
            raise Invalid.at("TIDINGS_QUEUE_TYPE", "write classic or quorum")
        if (log_level := read("LOG_LEVEL", "info").lower()) not in _LOG_LEVELS:
            raise Invalid.at("TIDINGS_LOG_LEVEL", f"write one of {', '.join(_LOG_LEVELS)}")
        if read("INGEST_EXCHANGE") and not (read("INGEST_URL") or read("AMQP_URL")):
            raise Invalid.at("TIDINGS_INGEST_URL", "set it to the broker that has the exchange")
        if (read("INGEST_URL") or read("INGEST_ROUTING_KEYS")) and not read("INGEST_EXCHANGE"):
            raise Invalid.at("TIDINGS_INGEST_EXCHANGE", "name the exchange to consume from")
        try:
            public_url = addresses.parse_url(read("PUBLIC_URL", "http://localhost:8000"))
        except ValueError as error:
            raise Invalid.at("TIDINGS_PUBLIC_URL", str(error)) from None
        try:
            lease = parse_duration(read("LEASE", "30s")).total_seconds()
        except ValueError as error:
            raise Invalid.at("TIDINGS_LEASE", str(error)) from None
        if not 1 <= lease <= 3600:
            raise Invalid.at("TIDINGS_LEASE", "use between 1s and 1h")
        return cls(
            database_url=read("DATABASE_URL"),
            amqp_url=read("AMQP_URL") or None,
            secret_keys=listed("SECRET_KEY"),
            public_url=public_url.rstrip("/"),
            only_to=listed("ONLY_TO"),
            lease=lease,
            queue_type=read("QUEUE_TYPE", "classic"),
            log_level=log_level,
            ingest_exchange=read("INGEST_EXCHANGE") or None,
            ingest_routing_keys=listed("INGEST_ROUTING_KEYS") or ("#",),
            ingest_url=read("INGEST_URL") or None,
            sign_on=SignOn.read(read),
            bucket=Bucket.read(read("FILES_URL"), environ) if read("FILES_URL") else None,
            environ=environ,
        )
