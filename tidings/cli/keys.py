"""`tidings keys`: API keys and the secret key, changed in the database itself."""

import getpass
import os
from collections.abc import Awaitable, Callable
from datetime import timedelta
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

import typer

from tidings.cli.arguments import chosen, parsed
from tidings.cli.environment import database_settings
from tidings.cli.output import Json, count, moment, print_json, print_table, say
from tidings.model.errors import Conflict, NotFound
from tidings.model.releases import Release

if TYPE_CHECKING:
    from tidings.db.database import Database
    from tidings.db.transaction import Transaction
    from tidings.store.api_keys import ApiKey

T = TypeVar("T")

keys = typer.Typer(help="Manage API keys and the secret key.", no_args_is_help=True)


@keys.command("create")
def create_key(
    name: Annotated[str | None, typer.Argument(help="What the key is for.")] = None,
    scope: Annotated[
        list[str] | None,
        typer.Option(
            metavar="S,…",
            help="Of emit, read, content, tenants and admin.",
            show_default="emit,read",
        ),
    ] = None,
    rate: Annotated[
        str | None, typer.Option(metavar="R", help="The most requests, such as 100/s or 600/m.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Create a key and print it. It cannot be shown again."""
    from tidings.db.gate import Gate
    from tidings.model.documents import storable
    from tidings.model.durations import parse_rate
    from tidings.store import api_keys, audit
    from tidings.store.api_keys import Scope

    scopes = {Scope(each) for each in chosen("--scope", scope or ["emit,read"], list(Scope))}
    label = storable(name or "unnamed", 255)
    limit = None if rate is None else parsed("--rate", parse_rate, rate)

    async def create(tx: "Transaction") -> tuple["ApiKey", str]:
        key, secret = await api_keys.create(tx, label, scopes, limit)
        await audit.record(tx, _user(), "create_key", key.id)
        return key, secret

    async def gated(db: "Database") -> tuple["ApiKey", str]:
        for new in sorted(scopes & {Scope.CONTENT, Scope.TENANTS}):
            await Gate(db).require(f"The scope `{new}`", Release.SECOND)
        return await db.run(create)

    key, secret = _on_database(gated)
    if as_json:
        print_json(_shown(key) | {"key": secret})
    else:
        say(f"Created {key.id} ({', '.join(sorted(scopes))}). It is shown only once:", err=True)
        say(secret)


@keys.command("list")
def list_keys(as_json: Json = False) -> None:
    """List the keys, without their secrets."""
    from tidings.store import api_keys

    found = [_shown(key) for key in _on_database(api_keys.list_all)]
    if as_json:
        print_json({"items": found})
        return
    rows = []
    for key in found:
        times = map(moment, (key["created_at"], key["revoked_at"]))
        rows.append((key["id"], key["name"], ",".join(key["scopes"]), key["rate"], *times))
    print_table(("id", "name", "scopes", "rate", "created", "revoked"), rows)


@keys.command("revoke")
def revoke_key(
    id: Annotated[str, typer.Argument(help="The key's id, or the key itself.")],
    as_json: Json = False,
) -> None:
    """Revoke a key. Every server refuses it within two seconds."""
    key = _on_database(lambda db: db.run(lambda tx: _revoke(tx, id, "revoke_key")))
    if as_json:
        print_json(_shown(key))
    else:
        say(f"Revoked {key.id} ({key.name}).")


@keys.command("rotate")
def rotate_key(
    id: Annotated[str, typer.Argument(help="The key's id, or the key itself.")],
    grace: Annotated[str, typer.Option(metavar="D", help="How long the old key works.")] = "1d",
    as_json: Json = False,
) -> None:
    """Print a new key with the same name, scopes and rate, and revoke the old one later."""
    from tidings.model.durations import parse_duration
    from tidings.store import api_keys, audit

    after = parsed("--grace", parse_duration, grace)

    async def rotate(tx: "Transaction") -> tuple["ApiKey", "ApiKey", str]:
        old = await _revoke(tx, id, "rotate_key", after)
        if old.revoked_at and old.revoked_at < tx.now:
            raise Conflict(f"The key {old.id} is revoked; `tidings keys create` makes another.")
        key, secret = await api_keys.create(tx, old.name, old.scopes, old.rate)
        await audit.record(tx, _user(), "create_key", key.id)
        return old, key, secret

    old, key, secret = _on_database(lambda db: db.run(rotate))
    if as_json:
        print_json(_shown(key) | {"key": secret, "replaces": _shown(old)})
    else:
        until = moment(_shown(old)["revoked_at"])
        say(f"{old.id} works until {until}. Its successor {key.id} is shown only once:", err=True)
        say(secret)


@keys.command("forget-old-secrets")
def forget_old_secrets() -> None:
    """Leave only the first key in TIDINGS_SECRET_KEY able to open the database."""
    from tidings.store import audit, roots

    async def forget(tx: "Transaction") -> int:
        await audit.record(tx, _user(), "forget_old_secrets")
        return await roots.forget_old(tx, database_settings().secret_keys)

    forgotten = count(_on_database(lambda db: db.run(forget)), "old secret key")
    say(f"Forgot {forgotten}. A server now needs the first key in TIDINGS_SECRET_KEY to start.")


async def _revoke(
    tx: "Transaction", given: str, action: str, after: timedelta = timedelta(0)
) -> "ApiKey":
    from tidings.model.documents import storable
    from tidings.store import api_keys, audit

    id = storable(given.strip().removeprefix("tdg_").partition("_")[0])
    if not (key := await api_keys.revoke(tx, id, after)):
        raise NotFound(f"There is no key {id!r}; `tidings keys list` shows their ids.")
    await audit.record(tx, _user(), action, key.id)
    return key


def _user() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        # A container's user often has no name.
        return f"uid {os.getuid()}"


def _shown(key: "ApiKey") -> dict[str, Any]:
    from tidings.model.times import format_instant

    return {
        "id": key.id,
        "name": key.name,
        "scopes": sorted(key.scopes),
        "rate": key.rate and str(key.rate),
        "created_at": format_instant(key.created_at),
        "revoked_at": key.revoked_at and format_instant(key.revoked_at),
    }


def _on_database(work: Callable[["Database"], Awaitable[T]]) -> T:
    import asyncio

    from tidings.db import schema
    from tidings.db.database import Database

    async def connected() -> T:
        db = Database(database_settings().database_url, pool_size=1)
        try:
            await schema.check(db)
            return await work(db)
        finally:
            await db.close()

    return asyncio.run(connected())
