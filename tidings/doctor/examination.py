"""Every check, in order. One is skipped only if it needs what another has found wrong."""

import asyncio
from collections.abc import Awaitable, Mapping

from tidings.config.spec import Config
from tidings.db.database import Database
from tidings.doctor import installation, network, postgres, rabbitmq
from tidings.doctor.findings import (
    Check,
    Findings,
    Status,
    any_fault,
    fault,
    ok,
    run,
    skipped,
    warning,
)
from tidings.model.errors import Invalid
from tidings.model.settings import Settings

_DATABASE = "Check that the server is up, and the host, user and password in TIDINGS_DATABASE_URL."
_BROKER = "Check that the broker is up, and the host, user, password and virtual host in {}."
_BUCKET = (
    "Check TIDINGS_FILES_URL and the AWS_ variables, and allow s3:GetObject and s3:ListBucket."
)
_VARIABLE = "Correct it where the servers run, and restart them."


async def examine(environ: Mapping[str, str], *, variables: bool = True) -> Findings:
    """Without `variables`, those of the config are not looked for."""
    settings, findings, unusable = _read(environ)

    async def unless(family: str, name: str, check: Check, fix: str) -> Findings:
        if family in unusable:
            return [(name, skipped("its variable"))]
        return await run(name, check, fix)

    checks: list[Awaitable[Findings]] = [
        _stored(settings, unusable, variables),
        *_brokers(
            "rabbitmq", "TIDINGS_AMQP_URL", None if "AMQP" in unusable else settings.amqp_url
        ),
        *_brokers("ingest", "TIDINGS_INGEST_URL", settings.ingest_url),
        unless("AMQP", "rabbitmq", _queue_type(settings), _VARIABLE),
        unless("PUBLIC", "public URL", network.public_url(settings), _VARIABLE),
        unless("FILES", "bucket", network.bucket(settings), _BUCKET),
        run("proxy", network.proxy(environ), _VARIABLE),
        run("authority", network.authority(), _VARIABLE),
    ]
    return findings + [each for found in await asyncio.gather(*checks) for each in found]


def _read(environ: Mapping[str, str]) -> tuple[Settings, Findings, set[str]]:
    """Sets each faulty variable aside with its family, such as `OIDC`, to read the rest."""
    findings: Findings = []
    rest, unusable = dict(environ), set[str]()
    while True:
        try:
            settings = Settings.from_env(rest)
            return settings, findings or [("variables", ok("Tidings's own are valid."))], unusable
        except Invalid as error:
            findings.append(("variables", fault(error, _VARIABLE)))
            name = error.errors[0].field
        family = "FILES" if name.startswith("AWS_") else name.split("_")[1]
        if family in unusable:
            # The fault comes from a variable of another family.
            return Settings(database_url="unusable"), findings, unusable | {"DATABASE", "PUBLIC"}
        unusable.add(family)
        rest = {k: v for k, v in rest.items() if not k.startswith(f"TIDINGS_{family}")}
        if family in ("DATABASE", "AMQP"):
            # Or its absence would be a fault too.
            rest[f"TIDINGS_{family}_URL"] = "unusable"


async def _stored(settings: Settings, unusable: set[str], variables: bool) -> Findings:
    findings: Findings = []
    try:
        db = Database(settings.database_url, lease=10, pool_size=1)
    except Invalid as error:
        said = skipped("its variable") if "DATABASE" in unusable else fault(error, _VARIABLE)
        return [("postgresql", said), *_skip("PostgreSQL", "schema", "secret key", "config")]
    stored = installation.Installation(db, settings)
    try:
        findings += await run("postgresql", postgres.check(db), _DATABASE)
        if findings[0][1].status is Status.FAULT:
            return findings + _skip("PostgreSQL", "schema", "secret key", "config")
        findings += (found := await run("schema", stored.check_schema(), _DATABASE))
        if any_fault(found):
            return findings + _skip("the schema", "secret key", "config")
        if "SECRET" in unusable:
            return findings + _skip("TIDINGS_SECRET_KEY", "secret key", "config")
        findings += (found := await run("secret key", stored.check_secret_key(), _VARIABLE))
        if any_fault(found):
            return findings + _skip("the secret key", "config")
        fix = "Install the plug-in or the extra that it names, or apply a corrected config."
        findings += await run("config", stored.check_config(), fix)
    finally:
        await db.close()
    if stored.config and variables:
        findings += await _entries(stored.config, settings.environ)
    return findings


def _skip(needs: str, *names: str) -> Findings:
    return [(name, skipped(needs)) for name in names]


async def _entries(config: Config, environ: Mapping[str, str]) -> Findings:
    checks = {
        **{
            f"provider {n}": installation.provider(n, e, environ)
            for n, e in config.providers.items()
        },
        **{
            f"mailbox {n}": installation.mailbox(n, e, environ)
            for n, e in config.providers.items()
            if e.reads_bounces
        },
        **{f"callback {n}": installation.endpoint(e, environ) for n, e in config.callbacks.items()},
        **{f"source {n}": installation.endpoint(e, environ) for n, e in config.sources.items()},
    }
    found = await asyncio.gather(*(run(name, check, _VARIABLE) for name, check in checks.items()))
    return [each for findings in found for each in findings]


def _brokers(name: str, variable: str, urls: str | None) -> list[Awaitable[Findings]]:
    fix, publishes = _BROKER.format(variable), name == "rabbitmq"
    return [run(name, check, fix) for check in rabbitmq.nodes(urls, variable, publishes=publishes)]


async def _queue_type(settings: Settings) -> Check:
    if not settings.amqp_url:
        yield ok("None is set, so PostgreSQL is the ready queue.")
    elif "," in settings.amqp_url and settings.queue_type != "quorum":
        yield warning(
            "A classic queue lives on one node of the cluster, and stops while that is down.",
            "Set TIDINGS_QUEUE_TYPE=quorum, and delete the tidings.* queues, which loses nothing.",
        )
