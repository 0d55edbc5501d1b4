"""The end of a take: what it has cleared is rendered, and becomes calls or inbox items."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from uuid import UUID

from tidings.engine.batch import Batch
from tidings.engine.calls import Call, Outlet
from tidings.engine.changes import Item
from tidings.engine.prices import FREE
from tidings.model import addresses, bounce_mail
from tidings.model.content import Attachment, Content, Markup
from tidings.model.delivery import Channel, Delivery, Status
from tidings.model.documents import storable
from tidings.model.links import Links
from tidings.providers.base import Message
from tidings.rules import rendering, routing, sending, settling
from tidings.rules.context import Context
from tidings.templates.errors import TemplateError

_BLANK = Content()


@dataclass(slots=True)
class Candidate:
    """A delivery that the rules let go now. Each later check fills in more of it."""

    delivery: Delivery
    context: Context
    address: str
    host: str | None = None
    content: Content = _BLANK
    unsubscribe_url: str | None = None
    short_links: Sequence[tuple[str, UUID, str]] = ()
    # The id and content of each of its files that is in S3.
    files: Sequence[tuple[str, bytes]] = ()
    # Why it could not be rendered.
    fault: str | None = None
    cost: Decimal = FREE


def render(each: Candidate, links: Links, markup: Markup | None, upgraded: bool) -> int:
    """Gives roughly the bytes that it has made."""
    delivery, short_links = each.delivery, []

    def shorten(url: str) -> str:
        # A sensitive link is a secret, and must not outlive its message.
        if each.context.sensitive(delivery):
            return url
        code = links.short_code(delivery.id, url)
        short_links.append((code, delivery.id, url))
        return links.short(code)

    rendered = rendering.render(
        delivery, each.context, each.address, links, markup, shorten, upgraded
    )
    if isinstance(rendered, TemplateError):
        each.fault = storable(str(rendered))
        return 0
    each.content, each.unsubscribe_url = rendered.content, rendered.unsubscribe_url
    each.short_links = short_links
    return each.content.size()


def deliver_to_inboxes(batch: Batch, cleared: Sequence[Candidate]) -> None:
    """The inbox is in the database, so this transaction is the whole delivery."""
    for each in cleared:
        delivery, now = each.delivery, batch.now
        delivery.attempts, delivery.sent_at, delivery.delivered_at = 1, now, now
        delivery.move(now, Status.DELIVERED)
        context = each.context
        actors = [{"id": a["id"], "name": a.get("name")} for a in context.shown_actors()]
        about = context.event.key, context.event.tags, context.count, actors
        batch.changes.items.append(
            Item(delivery, each.content, context.sensitive(delivery), *about)
        )


async def begin_calls(batch: Batch, outlet: Outlet, cleared: Sequence[Candidate]) -> list[Call]:
    """Mark each as sending, leased for its call's deadline and a margin."""
    files = {}
    if outlet.adapter.channel is Channel.EMAIL:
        fetched = {id: content for each in cleared for id, content in each.files}
        files = await batch.storage.attachments([each.context.event for each in cleared], fetched)
        await _drop_barred_copies(batch, cleared)

    reads_bounces = (facts := batch.rules.providers.get(outlet.name)) and facts.reads_bounces
    start_by, calls = batch.now + outlet.margin, []
    for each in cleared:
        delivery = each.delivery
        settling.begin(delivery, outlet.name, batch.now)
        delivery.charge(outlet.name, each.cost)
        delivery.wake_at = start_by + outlet.timeout
        message = _message(batch, each, files.get(delivery.event_seq, ()))
        if reads_bounces:
            message = replace(message, bounce_id=_bounce_id(batch, outlet, each))
        attempt, context = delivery.attempts, each.context
        calls.append(
            Call(delivery, attempt, outlet, context, message, each.host, each.cost, start_by)
        )
    return calls


def _bounce_id(batch: Batch, outlet: Outlet, each: Candidate) -> str:
    about = each.delivery.id, each.delivery.attempts, each.address
    copied = bool(each.content.cc or each.content.bcc)
    return bounce_mail.sign(batch.links.keyring, *about, own=bool(outlet.owner), copied=copied)


async def _drop_barred_copies(batch: Batch, cleared: Sequence[Candidate]) -> None:
    copying = [each for each in cleared if each.content.cc or each.content.bcc]
    if not copying:
        return
    copies = (copy for each in copying for copy in (*each.content.cc, *each.content.bcc))
    bare = {copy: addresses.bare(copy) for copy in copies}
    scopes = await batch.storage.suppressions(set(bare.values()))

    def permitted(delivery: Delivery, copy: str) -> bool:
        address = bare[copy]
        if bar := sending.barred(batch.rules, delivery, address, scopes[address], batch.only_to):
            delivery.note(batch.now, delivery.status, bar[0], f"Left out a copy. {bar[1]}")
        return bar is None

    for each in copying:
        cc = tuple(copy for copy in each.content.cc if permitted(each.delivery, copy))
        bcc = tuple(copy for copy in each.content.bcc if permitted(each.delivery, copy))
        each.content = replace(each.content, cc=cc, bcc=bcc)


def _message(batch: Batch, each: Candidate, files: Sequence[Attachment]) -> Message:
    delivery, context, event = each.delivery, each.context, each.context.event
    secrets: list[str] = []
    keys: dict[str, str] = {}
    if delivery.channel is Channel.WEBHOOK:
        secrets = batch.links.keyring.webhook_secrets(
            routing.webhook_of(delivery, context.recipient)
        )
    elif delivery.channel is Channel.PUSH:
        keys = (routing.device_of(delivery, context.recipient) or {}).get("keys") or {}
    return Message(
        id=str(delivery.id),
        address=each.address,
        content=each.content,
        now=batch.now,
        priority=delivery.priority,
        expires_at=delivery.expires_at,
        unsubscribe_url=each.unsubscribe_url,
        attachments=files,
        secrets=secrets,
        keys=keys,
        recipient=delivery.recipient,
        tenant=delivery.tenant or None,
        event_id=event.id,
        event_type=event.type,
        event_time=event.accepted_at,
        count=context.count,
        data=event.data,
        link_previews=delivery.channel is not Channel.CHAT or _may_be_previewed(batch, each),
    )


def _may_be_previewed(batch: Batch, each: Candidate) -> bool:
    """A sensitive link may work only once, and a link to us is tracked or acts for the reader."""
    content = each.content
    # Chat markup escapes with backslashes.
    text = f"{content.title} {content.body} {content.url} {content.blocks}".replace("\\", "")
    return not (each.context.sensitive(each.delivery) or f"{batch.links.public_url}/" in text)
