"""Opening a connection, and telling outages from bugs."""

from functools import partial

import asyncpg
from sqlalchemy.exc import DBAPIError

from tidings.db.commits import Connection
from tidings.db.urls import place_of
from tidings.model.errors import ServiceUnavailable

# The status page needs `date_bin`.
OLDEST_POSTGRESQL = 14

_CONTENTION = ("40001", "40P01", "55P03")
# Lost connections, exhausted resources, shutdowns, refused logins, and refused writes.
_OUTAGES = ("08", "53", "57", "58", "28", "3D000", "25P03", "25P04", "42501")


class Contention(ServiceUnavailable):
    """The transaction lost to another, and can be run again at once."""


class TookTooLong(ServiceUnavailable):
    """The server is well, but the transaction ran past its time. A smaller one may pass."""

    def __init__(self, seconds: float) -> None:
        super().__init__(f"A transaction ran past its limit of {seconds:g} s, and was rolled back")


class DiskFull(ServiceUnavailable):
    """The server answers, but has no room to write."""


class ReadOnly(ServiceUnavailable):
    """The server answers, but takes no writes on this connection."""


async def connect(dsn: str, timeout: float) -> asyncpg.Connection:
    """To one host. `Hosts` takes a URL that may have several."""
    dial = partial(asyncpg.connect, dsn, timeout=timeout, connection_class=Connection)
    try:
        connection = await dial()
        if await pooled(connection, timeout):
            await connection.close(timeout=timeout)
            # Each transaction may get another server, which would not know a named statement.
            return await dial(statement_cache_size=0)
        # Only a warning tells of a commit that the replica has not confirmed.
        await _prepare(connection, "SET client_min_messages = warning", timeout)
        return connection
    except asyncpg.UndefinedObjectError as error:
        # The driver passes any option that it does not know to the server, as a setting.
        advice = "remove that option from the URL"
        raise ServiceUnavailable(f"Cannot use PostgreSQL: {_line(error)}; {advice}") from None
    except (OSError, ValueError, asyncpg.PostgresError, asyncpg.InterfaceError) as error:
        # A refused certificate is both an OSError and a ValueError.
        if isinstance(error, ValueError) and not isinstance(error, OSError):
            raise ServiceUnavailable(f"Cannot use PostgreSQL: {_mistake(error)}") from None
        place = place_of(dsn)
        raise ServiceUnavailable(f"Cannot reach PostgreSQL at {place}: {_line(error)}") from None


async def connect_supported(dsn: str, timeout: float) -> asyncpg.Connection:
    """For Tidings's own database. One that the relay reads may be older."""
    connection = await connect(dsn, timeout)
    if (major := connection.get_server_version().major) < OLDEST_POSTGRESQL:
        await connection.close(timeout=timeout)
        advice = f"Tidings needs {OLDEST_POSTGRESQL} or newer, so upgrade the server"
        raise ServiceUnavailable(f"Cannot use PostgreSQL {major}: {advice}")
    return connection


def _mistake(error: ValueError) -> str:
    """Not in the driver's words, which would quote the part of the URL that it stumbled on."""
    if "root certificate" in str(error):
        advice = "add sslrootcert=FILE to the URL, or sslrootcert=system for a public one"
        return f"this sslmode needs a certificate authority; {advice}"
    return "the URL is malformed; check its port and options, and percent-encode the password"


async def pooled(connection: asyncpg.Connection, timeout: float) -> bool:
    """A pooler greets us with a made-up process id, since it has yet to choose a server."""
    probe = f"SELECT WHERE pg_backend_pid() = {connection.get_server_pid():d}"
    return await _prepare(connection, probe, timeout) == "SELECT 0"


async def _prepare(connection: asyncpg.Connection, statement: str, timeout: float) -> str:
    try:
        return str(await connection.execute(statement, timeout=timeout))
    except BaseException:
        connection.terminate()
        raise


def outage(error: Exception) -> ServiceUnavailable | None:
    """What to raise instead of `error`, if it is the server's trouble and not ours."""
    cause: BaseException = error
    if isinstance(error, DBAPIError) and error.orig:
        cause = error.orig.__cause__ or error.orig
    state = getattr(cause, "sqlstate", None) or ""
    if state in _CONTENTION:
        return Contention(f"PostgreSQL is busy: {_line(cause)}")
    if state == "53100":
        return DiskFull(f"PostgreSQL's disk is full: {_line(cause)}")
    if state == "25006":
        return ReadOnly(f"PostgreSQL is read-only: {_line(cause)}")
    lost = isinstance(cause, OSError | asyncpg.InternalClientError) or (
        isinstance(cause, asyncpg.InterfaceError) and not isinstance(cause, ValueError)
    )
    if lost or state.startswith(_OUTAGES) or getattr(error, "connection_invalidated", False):
        return ServiceUnavailable(f"PostgreSQL is unavailable: {_line(cause)}")
    return None


def _line(error: BaseException) -> str:
    return str(error).partition("\n")[0] or "no answer in time"
