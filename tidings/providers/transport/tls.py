"""Whom Tidings trusts when it calls out: the public authorities, and `TIDINGS_CA_FILE`."""

import os
import re
import ssl
from functools import cache

from tidings.model.environment import read_file
from tidings.model.errors import Invalid

CA_FILE = "TIDINGS_CA_FILE"
_CERTIFICATE = re.compile(r"-----BEGIN CERTIFICATE-----[\sA-Za-z0-9+/=]*-----END CERTIFICATE-----")


def tls_context(*, http2: bool = False) -> ssl.SSLContext:
    """The context for any TLS connection that goes out. It is shared, so do not change it."""
    # HTTP/2 has its own, because httpcore changes the protocols that a context offers.
    return _shared(http2, *map(os.environ.get, ("SSL_CERT_FILE", "SSL_CERT_DIR", CA_FILE)))


@cache
def _shared(*_: object) -> ssl.SSLContext:
    return new_tls_context()


def new_tls_context() -> ssl.SSLContext:
    """The public roots are certifi's, or `SSL_CERT_FILE` or `SSL_CERT_DIR` if set."""
    import httpx

    context = httpx.create_ssl_context()
    if private := private_authorities():
        context.load_verify_locations(cadata=private)
    return context


def private_authorities() -> str:
    """Their certificates as PEM, or `Invalid`. Empty if there are none."""
    path = os.environ.get(CA_FILE, "").strip()
    return _certificates(path) if path else ""


@cache
def _certificates(path: str) -> str:
    pem = "".join(f"{each}\n" for each in _CERTIFICATE.findall(read_file(CA_FILE, path)))
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(cadata=pem)
    except (ssl.SSLError, ValueError, TypeError):
        advice = "give PEM certificates, each starting with -----BEGIN CERTIFICATE-----"
        raise Invalid.at(CA_FILE, f"its file cannot be used; {advice}") from None
    return pem
