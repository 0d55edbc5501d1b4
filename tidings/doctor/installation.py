"""What the database holds: the schema, the root key, and the live config with its variables."""

import asyncio
from collections.abc import Mapping

from pydantic import BaseModel

from tidings.config import variables
from tidings.config.loader import load
from tidings.config.spec import CallbackEntry, Config, ProviderEntry, SourceEntry
from tidings.db import schema
from tidings.db.database import Database
from tidings.doctor.findings import PATIENCE, Check, Verdict, fault, ok, skipped, warning
from tidings.model.environment import is_set
from tidings.model.errors import Invalid
from tidings.model.keyring import Keyring
from tidings.model.settings import Settings
from tidings.providers.advice import doubtful_keys
from tidings.providers.aws.identity import Identity, NoCredentials
from tidings.providers.base import has_key
from tidings.providers.email import imap
from tidings.providers.email.bounce_spec import Folder
from tidings.providers.transport.proxy import PROXY_URL
from tidings.store import config_versions, roots

_CHANGE = "Change that key, or its variable."


class Installation:
    """Each check keeps what the next one needs."""

    def __init__(self, db: Database, settings: Settings) -> None:
        self._db, self._settings = db, settings
        self.keyring: Keyring | None = None
        self.config: Config | None = None

    async def check_schema(self) -> Check:
        oldest = await schema.oldest_served(self._db)
        if oldest is None:
            yield fault("The database has no Tidings schema.", "Run `tidings migrate`.")
        elif oldest > schema.HEAD:
            yield fault(
                f"The schema is at {oldest}, newer than this release's {schema.HEAD}.",
                "Run the newer release of Tidings.",
            )
        elif lacking := await schema.missing(self._db):
            yield fault(f"Migration {lacking[0].number} is missing.", "Run `tidings migrate`.")
        elif oldest < schema.HEAD:
            yield warning(
                "The upgrade is not finished, so what this release adds cannot be used.",
                "Once no process of the previous release is left, run `tidings migrate --finish`.",
            )
        else:
            yield ok(f"The schema is at {schema.HEAD}.")

    async def check_secret_key(self) -> Check:
        keys = self._settings.secret_keys
        async with self._db.read() as tx:
            self.keyring = await roots.peek(tx, keys)
        yield ok("It opens the database." if self.keyring else "The first start will take it up.")
        if len(keys) > 1:
            yield warning(
                "An old key is still listed.",
                "Once every process has the new one, run `tidings keys forget-old-secrets` and "
                "remove the old.",
            )

    async def check_config(self) -> Check:
        if self.keyring and (version := await config_versions.latest(self._db)):
            self.config = load(version.files(self.keyring), version.number)
            yield ok(f"Version {version.number} loads.")
        else:
            yield warning("No config has been applied.", "Run `tidings apply DIR`.")


class _AnyKeys(BaseModel):
    """For keys that are whole only with a tenant's."""


async def provider(name: str, entry: ProviderEntry, environ: Mapping[str, str]) -> Check:
    if entry.per_tenant:
        variables.resolve(_AnyKeys, entry.raw, environ, ("providers", name))
        yield ok("Its variables are set. Tenants supply its other keys.")
        return
    built = entry.build(name, environ)
    try:
        yield ok("Its variables are set, and its keys are valid.")
        for key, message in doubtful_keys(entry.type, dict(built.spec)):
            yield warning(f"{key}: {message}", _CHANGE)
        if entry.type == "ses" and not has_key(entry.raw, "access_key_id"):
            yield await _aws_identity(Identity(environ, dict(built.spec)["region"]))
        usual = environ.get("HTTPS_PROXY") or environ.get("https_proxy")
        if entry.type == "apprise" and is_set(PROXY_URL, environ) and not usual:
            yield warning(f"Apprise does not read {PROXY_URL}.", "Set HTTPS_PROXY too.")
    finally:
        await built.close()


async def _aws_identity(identity: Identity) -> Verdict:
    try:
        await identity.credentials(asyncio.get_running_loop().time() + PATIENCE / 2)
    except NoCredentials as error:
        return fault(error, "Correct that, or give the provider an access_key_id.")
    return ok("It has this process's AWS credentials.")


async def mailbox(name: str, entry: ProviderEntry, environ: Mapping[str, str]) -> Check:
    try:
        bounces = entry.bounces(name, environ)
    except Invalid:
        bounces = None
    if bounces is None:
        yield skipped("the provider's variables")
        return
    folder = Folder.parse(bounces.mailbox.get_secret_value())
    if trouble := await imap.trouble_opening(folder, PATIENCE / 2):
        yield fault(trouble, "Check the host, user, password and folder in bounces.mailbox.")
    else:
        yield ok(f"It opens at {folder.server.host}.")


async def endpoint(entry: CallbackEntry | SourceEntry, environ: Mapping[str, str]) -> Check:
    _, secret = entry.resolve(environ)
    yield ok("Its variables are set, and its keys are valid.")
    for key, message in doubtful_keys("webhook", {"secret": secret}):
        yield warning(f"{key}: {message}", _CHANGE)
