"""A database URL as hosting panels and other drivers write it, made into one for asyncpg."""

import os
import re
import ssl
from urllib.parse import parse_qsl, quote, urlencode, urlsplit

import certifi

from tidings.model.errors import Invalid

# They tune another driver or its pool. asyncpg would send them to the server as settings.
_FOREIGN = re.compile(
    # libpq
    r"channel_binding|connect_timeout|fallback_application_name|gssdelegation|gssencmode"
    r"|keepalives(_\w+)?|load_balance_hosts|sslcertmode|sslcompression|sslsni"
    # Prisma, pgx, node-postgres and SQLAlchemy
    r"|connection_limit|pgbouncer|pool_\w+|schema|socket_timeout|uselibpqcompat"
    r"|(prepared_)?statement_cache_size"
    # Supabase
    r"|supa|workaround"
)
_HOST = re.compile(r"(\[[\w:.%]+\]|[\w.%-]+)(:\d{1,5})?")
_MODES = ("disable", "allow", "prefer", "require", "verify-ca", "verify-full")
_OTHER_MODES = {
    **dict.fromkeys(("true", "1", "no-verify"), "require"),
    **dict.fromkeys(("false", "0"), "disable"),
}


def dsn_of(url: str, variable: str = "TIDINGS_DATABASE_URL") -> str:
    url = url.strip().strip("'\"")
    url = re.sub(r"^(jdbc:)?postgres(ql)?(\+\w+)?://", "postgresql://", url)
    try:
        if not url.startswith("postgresql://"):
            raise ValueError
        given = _options(url.partition("?")[2])
        for dsn in each_host(url):
            urlsplit(dsn)
    except ValueError:
        hosts = "HOST:PORT,HOST:PORT" if "," in url else "HOST"
        advice = f"write postgres://USER:PASSWORD@{hosts}/NAME, with the password percent-encoded"
        raise Invalid.at(variable, advice) from None
    if given.get("gssencmode") == "require":
        raise Invalid.at(variable, "gssencmode=require is not supported; use sslmode=verify-full")
    options = {
        "sslmode" if name == "ssl" else name: value
        for name, value in given.items()
        if not _FOREIGN.fullmatch(name)
    }
    _settle_tls(options, variable)
    return _joined(url, options)


def each_host(dsn: str) -> list[str]:
    """A URL for each of its hosts. Raises `ValueError` for a list that is malformed."""
    base, _, query = dsn.partition("?")
    authority, slash, name = base.removeprefix("postgresql://").partition("/")
    login, at, listed = authority.rpartition("@")
    options = _options(query)
    hosts = [each.strip() for each in (listed or options.get("host", "")).split(",")]
    if len(hosts) == 1:
        return [dsn]
    # A password that is not encoded could pass for hosts, and be shown in messages.
    if "@" in name or re.search(r"(^|&)[^=&]*@", query):
        raise ValueError
    ports = options.pop("port", "").split(",")
    # Only the primary will do, whatever `target_session_attrs` says.
    options = {k: v for k, v in options.items() if k not in ("host", "target_session_attrs")}
    dsns = []
    for host, port in zip(hosts, ports * len(hosts) if len(ports) == 1 else ports, strict=True):
        host = quote(host, safe="") if host.startswith("/") else host
        if port and not re.search(r":\d+$", host):
            host += f":{port.strip()}"
        if not _HOST.fullmatch(host):
            raise ValueError
        dsns.append(_joined(f"postgresql://{login}{at}{host}{slash}{name}", options))
    return list(dict.fromkeys(dsns))


def place_of(dsn: str) -> str:
    """One host, as a message may show it."""
    return urlsplit(dsn).netloc.rpartition("@")[2] or "its socket"


def _options(query: str) -> dict[str, str]:
    pairs = parse_qsl(query.partition("#")[0])
    # SQLAlchemy repeats the option for each host.
    hosts = ",".join(value for name, value in pairs if name == "host")
    return dict(pairs) | ({"host": hosts} if hosts else {})


def _joined(url: str, options: dict[str, str]) -> str:
    return url.partition("?")[0] + (f"?{urlencode(options)}" if options else "")


def _settle_tls(options: dict[str, str], variable: str) -> None:
    if mode := options.get("sslmode"):
        if mode == "no-verify":
            # Given an authority, `require` would verify.
            options.pop("sslrootcert", None)
        mode = options["sslmode"] = _OTHER_MODES.get(mode, mode).replace("_", "-")
        if mode not in _MODES:
            raise Invalid.at(variable, f"for sslmode, write one of {', '.join(_MODES)}")
    if options.get("sslrootcert") == "system" and mode != "disable":
        # Anyone can get a certificate from a public authority, so only its name proves anything.
        options["sslmode"] = "verify-full"
        options["sslrootcert"] = ssl.get_default_verify_paths().cafile or certifi.where()
    if mode in ("require", "verify-ca", "verify-full"):
        for name in ("sslrootcert", "sslcert"):
            if name in options and not os.path.exists(options[name]):
                raise Invalid.at(variable, f"there is no file at {name}={options[name]}")
