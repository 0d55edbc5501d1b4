"""Writing a stage's changes. A kind of which there are none costs no statement."""

from collections.abc import Mapping

from tidings.db.transaction import Transaction
from tidings.engine.changes import Changes, Item
from tidings.model import documents
from tidings.model.figures import Counts, count_runs
from tidings.model.keyring import Keyring
from tidings.scheduler import timers
from tidings.scheduler.shortcuts import Shortcut
from tidings.store import (
    broadcasts,
    bulk_cancels,
    cancellations,
    deliveries,
    events,
    figures,
    inbox,
    limits,
    members,
    paused_rules,
    presence,
    provider_states,
    results,
    runs,
    signals,
    suppressions,
    sweeps,
    tombstones,
)
from tidings.store.deliveries import Watchers


async def write(
    tx: Transaction,
    keyring: Keyring,
    watchers: Watchers,
    shortcuts: Mapping[str, Shortcut],
    changes: Changes,
) -> None:
    await timers.delete(tx, changes.dropped)
    await timers.put(tx, changes.new_timers, new=True)
    await timers.put(tx, sorted(changes.timers.values(), key=lambda each: each.id.int))
    await timers.put_at_latest(tx, sorted(changes.at_latest))
    await timers.hasten_each(tx, changes.hastened)

    # These go with the first statement that can carry them.
    counts: Counts = {}
    count_runs(counts, changes.entered, changes.decisions, tx.now)
    await deliveries.insert(tx, changes.made, watchers, counts, shortcuts)
    await deliveries.revise(tx, changes.revised)
    riders = deliveries.keeping(changes.contents) + limits.saving_caps(changes.caps)
    await deliveries.save(tx, changes.changed, watchers, counts, riders)
    await deliveries.keep_links(tx, changes.short_links)

    await runs.save_dedupes(tx, changes.dedupes)
    await runs.drop_digests(tx, changes.closed_digests)
    await runs.save_digests(tx, changes.digests.values())
    await runs.leave_digests(tx, changes.left_digests)
    await runs.add(tx, changes.runs, counts)
    await signals.add(tx, changes.signals)
    await results.add(tx, keyring, changes.results.values())
    await events.record(tx, changes.decisions, counts)
    await figures.add(tx, counts)

    await members.save(tx, keyring, changes.recipients)
    await presence.record(tx, changes.presence)
    await suppressions.add(tx, changes.suppressions)
    await suppressions.lift_stops(tx, changes.starts)
    await limits.change_lines(tx, joining=changes.in_line, leaving=changes.out_of_line)
    await limits.add_spend(tx, changes.spend)
    await limits.add_tenant_spend(tx, changes.tenant_spend)
    await inbox.add(tx, [_stored(keyring, each) for each in changes.items])
    for name, until in sorted(changes.throttles.items()):
        await provider_states.throttle(tx, name, until)

    await tombstones.write(tx, changes.tombstones)
    await bulk_cancels.save(tx, changes.bulk_cancels)
    await paused_rules.switch(tx, changes.paused_rules.items())
    await paused_rules.hold(tx, changes.held)
    await cancellations.add(tx, changes.cancellations)
    await sweeps.mark_swept(tx, changes.swept)
    await sweeps.save(tx, changes.sweeps)

    await broadcasts.save(tx, changes.broadcasts)
    await broadcasts.trim_chunks(tx, changes.trimmed_chunks)
    await broadcasts.add_chunks(tx, changes.new_chunks)
    await broadcasts.finish(tx, changes.finished_broadcasts)
    await events.mark_unmatched(tx, changes.unmatched)
    await events.mark_started(tx, changes.started)
    await events.mark_cancelled(tx, changes.cancelled)


def _stored(keyring: Keyring, item: Item) -> inbox.Item:
    delivery, content = item.delivery, item.content.to_json()
    whose = delivery.recipient or "", delivery.tenant
    key = None
    if value := item.content.replace:
        key = keyring.hash("replace", documents.dump([*whose, delivery.rule, value]).encode())
    plain = inbox.Item(delivery.id, *whose, delivery.category, content, None, key)._replace(
        key=item.key, tags=list(item.tags) or None, actors=item.actors or None, events=item.events
    )
    if not item.sensitive:
        return plain
    sealed = keyring.seal("inbox", documents.dump(content).encode())
    return plain._replace(content=None, sealed=sealed)
