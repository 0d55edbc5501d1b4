"""What the rules say of an event at acceptance: its priority, its secrecy and what it cancels."""

import json
from datetime import datetime

from tidings.model import documents
from tidings.model.arrival import Arrival
from tidings.model.durations import TEN_YEARS
from tidings.model.errors import FieldError, Invalid, TooLarge
from tidings.model.event import MAX_EVENT_BYTES, EventIn, parse_local
from tidings.model.ids import new_id
from tidings.model.keyring import Keyring
from tidings.model.keys import NO_TENANT, fold
from tidings.model.recipient import Target
from tidings.rules import attaching
from tidings.rules.context import circumstances
from tidings.rules.effects import Effects
from tidings.rules.ruleset import RuleSet

_canonical = json.JSONEncoder(sort_keys=True, default=str, ensure_ascii=False).encode


def prepare(
    rules: RuleSet,
    keyring: Keyring,
    event: EventIn,
    now: datetime,
    source: str = "",
    traceparent: str | None = None,
) -> Arrival:
    """Raises `Invalid` for an event past the limits."""
    _check_times(event, now)
    match, fanout, targets = rules.match(event.type), event.fanout(), event.targets()
    tenant = event.tenant or NO_TENANT
    patches = [
        (inline.id, keyring.seal_profile(patch))
        for inline in (event.actor, *(event.to or ()))
        if inline and inline.id is not None and (patch := inline.patch())
    ]
    whom = [Target(t.id, t.overlay and keyring.seal_profile(t.overlay)).to_json() for t in targets]
    attachments, contents = attaching.described(keyring, event.attachments or ())
    timing = (event.send_at, event.delay, event.expires_at)
    said = (event.type, event.key, event.data or {}, whom, patches, fanout, timing, attachments)
    actor, tags = event.acted(), list(dict.fromkeys(event.tags or ()))
    # Without these, its fingerprint is what earlier releases gave it.
    content = _canonical((*said, actor, tags) if actor or tags else said).encode()
    data = documents.dump(event.data or {})
    attached = sum(each.get("size", 0) for each in attachments)
    _check_sizes(len(data.encode()), len(content), attached)
    ids = list(dict.fromkeys(target.id for target in targets if target.id is not None))
    said_of = {"id": (id := event.id or str(new_id(now))), "type": event.type, "key": event.key}
    said_of |= circumstances(actor, tags)
    effects = Effects(match, tenant, said_of | {"time": now, "data": event.data or {}})
    alone = len(targets) == 1 and bool(ids)
    return Arrival(
        event=event,
        size=len(content) + attached,
        attached=attached,
        id=id,
        tenant=tenant,
        source=fold(source, tenant),
        type=event.type,
        key=event.key,
        priority=match.priority,
        sensitive=match.sensitive,
        fingerprint=keyring.hash("event", content),
        due_at=event.due_at(now),
        expires_at=event.expires_at,
        recipient=ids[0] if alone else None,
        recipients=documents.dump(ids) if ids and not alone else None,
        targets=None if whom == ids[:1] and (ids or fanout) else whom,
        fanout=fanout,
        actor=actor.id if actor else None,
        actor_profile=actor.profile if actor else None,
        tags=tags or None,
        data=None if match.sensitive else data,
        sealed=keyring.seal("data", data.encode()) if match.sensitive else None,
        attachments=attachments or None,
        traceparent=traceparent,
        patches=patches,
        cancels=effects.cancels(ids),
        calls=effects.calls(ids),
        faults=effects.faults,
        contents=contents,
    )


def _check_times(event: EventIn, now: datetime) -> None:
    limit = now + TEN_YEARS
    if event.send_at and event.send_at > limit:
        raise Invalid.at("send_at", "an event can be at most ten years ahead")
    local = event.send_at_local and parse_local(event.send_at_local)
    if isinstance(local, datetime) and local > limit.replace(tzinfo=None):
        raise Invalid.at("send_at_local", "an event can be at most ten years ahead")


def _check_sizes(data: int, whole: int, attached: int) -> None:
    # The canonical form has a space after each separator, which the limit must not count.
    if data > MAX_EVENT_BYTES or whole > 2 * MAX_EVENT_BYTES:
        field = "data" if data > MAX_EVENT_BYTES else "to"
        raise TooLarge([FieldError(field, "an event is at most 1 MiB; link to large content")])
    attaching.check_size(attached)
