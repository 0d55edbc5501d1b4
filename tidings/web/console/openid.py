"""OpenID Connect's code flow with PKCE. Authlib checks the ID token's claims."""

import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any, NamedTuple
from urllib.parse import quote

import httpx

from tidings.model.documents import storable
from tidings.model.errors import TidingsError
from tidings.model.sign_on import SignOn
from tidings.providers.transport.guard import parse_url, port_of
from tidings.providers.transport.proxy import Proxy
from tidings.providers.transport.tls import new_tls_context

# Only those that need the provider's private key.
_ALGORITHMS = [f"{kind}{bits}" for kind in ("RS", "PS", "ES") for bits in (256, 384, 512)]
_LEEWAY = 120
_TIMEOUT = 10


class SignOnFailed(TidingsError):
    """Its text is for the log, and holds no token or secret."""


class Attempt(NamedTuple):
    """What ties the provider's answer to the browser that asked."""

    state: str
    nonce: str
    verifier: str

    @classmethod
    def new(cls) -> "Attempt":
        return cls(*(secrets.token_urlsafe(32) for _ in cls._fields))


class Provider:
    def __init__(
        self, settings: SignOn, redirect_uri: str, http: httpx.AsyncClient, about: dict[str, Any]
    ) -> None:
        self._settings, self._redirect_uri, self._http = settings, redirect_uri, http
        self._about = about

    def url_for(self, attempt: Attempt) -> str:
        from authlib.oauth2.rfc6749.parameters import prepare_grant_uri
        from authlib.oauth2.rfc7636 import create_s256_code_challenge

        scopes = ["openid", "email", "profile"]
        # Some providers need this scope for the claim, and others refuse it.
        if self._settings.groups and "groups" in self._about.get("scopes_supported", ()):
            scopes.append("groups")
        url: str = prepare_grant_uri(
            self._about["authorization_endpoint"],
            self._settings.client_id,
            "code",
            self._redirect_uri,
            scopes,
            attempt.state,
            nonce=attempt.nonce,
            code_challenge=create_s256_code_challenge(attempt.verifier),
            code_challenge_method="S256",
        )
        return url

    async def claims(self, attempt: Attempt, code: str, now: int) -> dict[str, Any]:
        from authlib.oidc.core import CodeIDToken
        from joserfc import jwt
        from joserfc.jwk import KeySet
        from joserfc.jws import JWSRegistry

        tokens = await self._redeem(attempt, code)
        keys: Any = _json(await self._http.get(self._about["jwks_uri"]))
        registry = JWSRegistry(algorithms=_ALGORITHMS, strict_check_header=False)
        token = jwt.decode(tokens["id_token"], KeySet.import_key_set(keys), registry=registry)
        client_id = self._settings.client_id
        claims = CodeIDToken(
            token.claims,
            token.header,
            {
                "iss": {"essential": True, "value": self._about["issuer"]},
                "aud": {"essential": True, "value": client_id},
            },
            {
                "nonce": attempt.nonce,
                "client_id": client_id,
                "access_token": tokens["access_token"],
            },
        )
        claims.validate(now, _LEEWAY)
        wanted = {"email", "email_verified", *(["groups"] if self._settings.groups else [])}
        if wanted <= claims.keys() or "userinfo_endpoint" not in self._about:
            return dict(claims)
        bearer = {"Authorization": f"Bearer {tokens['access_token']}"}
        more = _json(await self._http.get(self._about["userinfo_endpoint"], headers=bearer))
        if more.get("sub") != claims["sub"]:
            raise SignOnFailed("its userinfo is about somebody else")
        # One address's verification must not count for another.
        if more.get("email") != claims.get("email", more.get("email")):
            more.pop("email_verified", None)
        elif "email" not in claims:
            claims.pop("email_verified", None)
        return more | dict(claims)

    async def _redeem(self, attempt: Attempt, code: str) -> dict[str, Any]:
        id, secret = self._settings.client_id, self._settings.client_secret
        form = {
            "grant_type": "authorization_code",
            "code": code,
            "redirect_uri": self._redirect_uri,
            "code_verifier": attempt.verifier,
        }
        url, methods = self._about["token_endpoint"], "token_endpoint_auth_methods_supported"
        if "client_secret_post" in self._about.get(methods, ()):
            form |= {"client_id": id, "client_secret": secret}
            return _json(await self._http.post(url, data=form))
        basic = quote(id, safe=""), quote(secret, safe="")
        return _json(await self._http.post(url, data=form, auth=basic))


@asynccontextmanager
async def provider(settings: SignOn, redirect_uri: str) -> AsyncIterator[Provider]:
    """Nothing is kept between sign-ins, so a provider's new keys work at once."""
    # Imported only where sign-on is set up.
    from joserfc.errors import JoseError

    try:
        async with _client(parse_url(settings.issuer)) as http:
            about = _json(await http.get(f"{settings.issuer}/.well-known/openid-configuration"))
            if (named := str(about["issuer"])).rstrip("/") != settings.issuer:
                raise SignOnFailed(f"it calls itself {storable(named)}; check TIDINGS_OIDC_ISSUER")
            yield Provider(settings, redirect_uri, http, about)
    except JoseError as error:
        raise SignOnFailed(f"its ID token is refused: {error}") from None
    except KeyError as error:
        raise SignOnFailed(f"its answer lacks {error}") from None
    except (httpx.HTTPError, httpx.InvalidURL, ValueError, TypeError) as error:
        raise SignOnFailed(f"it gave no usable answer ({type(error).__name__})") from None


def _client(issuer: httpx.URL) -> httpx.AsyncClient:
    proxy = Proxy.from_env()
    through = proxy.url if proxy and proxy.covers(issuer.host, port_of(issuer)) else None
    # A proxy from the environment could not reach loopback, the only place for plain HTTP.
    usual = proxy is None and issuer.scheme == "https"
    return httpx.AsyncClient(
        timeout=_TIMEOUT, verify=new_tls_context(), proxy=through, trust_env=usual
    )


def _json(answer: httpx.Response) -> dict[str, Any]:
    is_json = "json" in answer.headers.get("content-type", "")
    document = answer.json() if is_json or answer.is_success else None
    if answer.is_success and isinstance(document, dict):
        return document
    error = document.get("error", "") if isinstance(document, dict) else ""
    said = f"{answer.url.path} answered {answer.status_code} {storable(str(error), 60)}"
    raise SignOnFailed(said.rstrip())
