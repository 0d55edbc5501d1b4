"""What is done with a batch of rows: it is stored through the API, or only checked."""

from collections.abc import Collection, Iterator, Sequence
from typing import Any

from tidings.client import AsyncClient
from tidings.ingest.imports.rows import Row
from tidings.model import documents
from tidings.model.consent import Via
from tidings.model.consent_record import without_proof
from tidings.model.errors import Invalid, TooLarge, inside
from tidings.model.event import MAX_BATCH_ITEMS
from tidings.model.fields import Id, validate
from tidings.model.preferences import clean_preferences
from tidings.model.recipient import Profile


async def store(
    client: AsyncClient, tenant: str | None, topic: str | None, rows: Sequence[Row]
) -> None:
    if not rows:
        return
    try:
        results = await client.update_recipients([row.recipient for row in rows], tenant=tenant)
    except TooLarge as error:
        # A proxy's limit may be lower than the API's.
        if len(rows) == 1:
            rows[0].reason = str(error)
        else:
            await store(client, tenant, topic, rows[: len(rows) // 2])
            await store(client, tenant, topic, rows[len(rows) // 2 :])
        return
    for row, result in zip(rows, results, strict=True):
        if result.status != "accepted":
            row.reason = "; ".join(map(str, result.errors)) or result.status
    if topic and (members := [each.id for each in results if each.status == "accepted"]):
        await client.update_members(topic, add=members)


def _entries(tenant: str | None, rows: Sequence[Row]) -> Iterator[tuple[Row, Any]]:
    for row in rows:
        for entry in row.recipient["suppressions"]:
            if tenant is None:
                yield row, entry
            elif entry.get("tenant") is None or str(entry["tenant"]) == tenant:
                yield row, entry | {"tenant": tenant}
            else:
                # Moving it would leave the address open where the person opted out.
                row.reason = "tenant: this differs from --tenant; import it without that option"


async def suppress(client: AsyncClient, tenant: str | None, rows: Sequence[Row]) -> None:
    entries = list(_entries(tenant, rows))
    for start in range(0, len(entries), MAX_BATCH_ITEMS):
        batch = entries[start : start + MAX_BATCH_ITEMS]
        results = await client.add_suppressions([entry for _, entry in batch])
        for (row, _), result in zip(batch, results, strict=True):
            if result.status != "accepted":
                row.reason = "; ".join(map(str, result.errors))


async def check_suppressions(
    region: str, categories: Collection[str], tenant: str | None, rows: Sequence[Row]
) -> None:
    # Only here, since it loads the server's code.
    from tidings.recipients.suppression_list import SuppressionRow, checked_addresses

    for row, entry in _entries(tenant, rows):
        try:
            checked_addresses(validate(SuppressionRow, entry), region, categories)
        except Invalid as error:
            row.reason = str(error)


class _Recipient(Profile):
    id: Id
    preferences: dict[str, object] | None = None


async def check(region: str, rows: Sequence[Row]) -> None:
    for row in rows:
        try:
            _check_preferences(validate(_Recipient, row.recipient, region=region).preferences)
        except Invalid as error:
            row.reason = str(error)


def _check_preferences(patch: dict[str, object] | None) -> None:
    try:
        if patch:
            clean_preferences(documents.merge({}, without_proof(patch, Via.IMPORT)[0]))
    except Invalid as error:
        raise inside("preferences", error) from None
