"""Storing new events with their attachments."""

from collections.abc import Sequence

from sqlalchemy import text

from tidings.db.arrays import Arrays, FoldedArrays
from tidings.db.commits import CONFIRM
from tidings.db.connecting import Contention
from tidings.db.transaction import Transaction
from tidings.model.arrival import Arrival
from tidings.model.errors import Invalid
from tidings.model.files import file_ids
from tidings.rules.attaching import with_files
from tidings.store import erased, files
from tidings.store.tables import events as tables

_PLAIN = """id source type key priority sensitive fingerprint expires_at recipient targets fanout
    sealed attachments traceparent tenant actor actor_profile tags"""
_EVENTS = FoldedArrays(
    tables.events, f"{_PLAIN} data_size", data="json", recipients="jsonb", due_at="timestamptz"
)
_COLUMNS = ", ".join([*_PLAIN.split(), "data_size"])
_INSERT = text(f"""
    INSERT INTO events (accepted_at, due_at, {_COLUMNS}, data, recipients)
    SELECT :now, due_at, {_COLUMNS}, data,
        CASE WHEN recipients IS NOT NULL
        THEN ARRAY(SELECT jsonb_array_elements_text(recipients)) END
    FROM {_EVENTS}
    ON CONFLICT (id, source) DO NOTHING RETURNING id, source, seq""")
_NAMES = Arrays(tables.events, "id source")
_FINGERPRINTS = text(f"SELECT given.*, fingerprint FROM {_NAMES} JOIN events USING (id, source)")
_ATTACHMENTS = Arrays(tables.attachments, "digest sealed")
# The empty update locks a content that is already there, so that it is not swept away meanwhile.
_ATTACH = text(f"""
    INSERT INTO attachments SELECT * FROM {_ATTACHMENTS}
    ON CONFLICT (digest) DO UPDATE SET digest = excluded.digest""")
_USES = Arrays(tables.attachment_uses, "event_seq digest")
_USE = text(f"INSERT INTO attachment_uses SELECT * FROM {_USES}")


async def add(tx: Transaction, arrivals: Sequence[Arrival]) -> list[int | bytes]:
    """For each, its new seq or the fingerprint of the event that has its id. No two share one."""
    given = {(each.id, each.source): each for each in arrivals}
    refusals = await _name_files(tx, arrivals)
    rows = await tx.rows(_INSERT, now=tx.now, **_EVENTS.objects(arrivals))
    new = {(id, source): seq for id, source, seq in rows}
    found: dict[tuple[str, str], int | bytes] = dict(new)

    marks = {erased.mark_of(*key, given[key].fingerprint): seq for key, seq in new.items()}
    if undone := await erased.undo_repeats(tx, marks):
        found |= {key: given[key].fingerprint for key, seq in new.items() if seq in undone}
    for key, refusal in refusals.items():
        # A repeat is a duplicate, even once its file has gone.
        if key in new and new[key] not in undone:
            raise refusal
    await _attach(tx, [(seq, given[key]) for key, seq in new.items() if seq not in undone])

    if repeated := given.keys() - found.keys():
        await tx.execute(CONFIRM)
        stored = await tx.rows(_FINGERPRINTS, **_NAMES.rows(repeated))
        found = {(id, source): fingerprint for id, source, fingerprint in stored} | found
        if repeated - found.keys():
            raise Contention("An event's retention ended while it was being repeated")
    return [found[key] for key in given]


async def _name_files(
    tx: Transaction, arrivals: Sequence[Arrival]
) -> dict[tuple[str, str], Invalid]:
    """Lock the files that they name, and fill in those attachments. Gives the refusals."""
    attaching = [each for each in arrivals if each.attachments]
    ids = {id for each in attaching for id in file_ids(each.attachments)}
    stored, refusals = await files.find(tx, ids, lock=True), {}
    for each in attaching:
        try:
            each.attachments = with_files(each.attachments or (), stored, each.file_faults or {})
        except Invalid as error:
            refusals[each.id, each.source] = error
    return refusals


async def _attach(tx: Transaction, new: list[tuple[int, Arrival]]) -> None:
    await files.use(tx, {files.of_event(seq): a.attachments for seq, a in new if a.attachments})
    if contents := {digest: sealed for _, a in new for digest, sealed in a.contents.items()}:
        await tx.execute(_ATTACH, **_ATTACHMENTS.rows(sorted(contents.items())))
        uses = [(seq, digest) for seq, arrival in new for digest in arrival.contents]
        await tx.execute(_USE, **_USES.rows(uses))
