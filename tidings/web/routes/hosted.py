"""The pages that links in messages lead to. The token in the path is their only credential."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from urllib.parse import parse_qsl

from fastapi import Request, Response
from fastapi.responses import RedirectResponse

from tidings.model.consent import Origin, Via
from tidings.model.delivery import Channel
from tidings.model.errors import FieldError, Invalid
from tidings.model.keys import Member, fold
from tidings.model.links import Unsubscribe
from tidings.model.preferences import QuietWindow
from tidings.model.recipient import Profile, Target, addresses_of
from tidings.recipients import choices, choosing, consent, profiles
from tidings.recipients.choices import Choices
from tidings.runtime.live import Runtime
from tidings.tracking import engagement
from tidings.web.asgi import headers_of
from tidings.web.bodies import read_body
from tidings.web.pages import root_of
from tidings.web.pages.language import words_for
from tidings.web.pages.preference_form import (
    PreferenceForm,
    Values,
    as_stored,
    usual_zones,
)
from tidings.web.pages.rendering import HEADERS, branded_page
from tidings.web.pages.routing import broken_link, page_router, trouble
from tidings.web.routing import Live
from tidings.web.turns import Turns

router = page_router()

_METHODS = ["GET", "HEAD", "POST"]
_FORM = "preference form"
_BY_LINK = Origin(Via.LINK)


@router.api_route("/unsubscribe/{token:path}", methods=_METHODS)
async def unsubscribe_page(token: str, request: Request, runtime: Live) -> Response:
    """Scanners follow links, so only POST acts. Mail providers' bodies differ, so none is read."""
    if not (claim := runtime.links.read_unsubscribe(token.strip("/"))):
        return broken_link(request)
    rules = runtime.config.rules
    posted, undo = request.method == "POST", "undo" in request.query_params
    found = (
        await choices.load(runtime, Member(claim.tenant, claim.recipient))
        if claim.recipient
        else None
    )
    # With a profile it is a preference too, which only the settings page changes.
    stored = bool(found and found.stored)
    if undone := posted and undo and not stored:
        await runtime.db.run(
            lambda tx: consent.resubscribe(
                tx, claim.tenant, claim.address_hash, [claim.category], _BY_LINK
            )
        )
    elif posted and not undo:
        await runtime.db.run(partial(engagement.unsubscribe, runtime, claim))
    offers = found.offers if found and stored else ()
    channels = [c for offer in offers if offer.name == claim.category for c in offer.wanted]
    recipient = (
        found.recipient
        if found
        else await choices.recipient_of(runtime, claim.tenant, Target(None))
    )
    words = words_for(request, recipient)
    return branded_page(
        request,
        "unsubscribe.html",
        recipient.account,
        words=words,
        done=posted and not undo,
        undone=undone,
        still_off=undone and await choices.unsubscribed_in_general(runtime, claim),
        can_undo=not stored,
        title=choices.title_of(rules, claim.category, words),
        channels=[c for c in channels if c is Channel.EMAIL or not claim.only_email],
        mandatory=rules.category(claim.category).mandatory,
        preferences_url=_preferences_for(runtime, claim, found),
    )


def _preferences_for(runtime: Runtime, claim: Unsubscribe, found: Choices | None) -> str | None:
    """Only for the recipient's current address: an old one must not open their settings."""
    if not (found and claim.recipient):
        return None
    own = (found.email or "", *(each for _, each in addresses_of(found.recipient.profile)))
    current = claim.address_hash in map(runtime.keyring.address_hash, own)
    return runtime.links.preferences(Member(claim.tenant, claim.recipient)) if current else None


@router.api_route("/preferences/{token:path}", methods=_METHODS)
async def preference_page(token: str, request: Request, runtime: Live) -> Response:
    if not (member := runtime.links.read_preferences(token.strip("/"))):
        return broken_link(request)
    if not (found := await choices.load(runtime, member)):
        return trouble(request, 404, "erased")
    form = PreferenceForm(runtime.config.rules, found, words_for(request, found.recipient))
    if request.method != "POST":
        return _show(request, runtime, form, form.values(), {})
    link = runtime.links.preferences(member)
    here = root_of(request) + link.removeprefix(runtime.links.public_url)
    body = await read_body(request.receive, headers_of(request.scope))
    async with Turns(body):
        posted = dict(parse_qsl(body.decode(errors="replace"), keep_blank_values=True))
    owner, shown, windows = runtime.keyring.claims(_FORM, posted.get("shown", "")) or (None, {}, [])
    if owner != fold(member.id, member.tenant) or request.headers.get(
        "sec-fetch-site", "none"
    ) not in ("same-origin", "none"):
        return trouble(request, 403, "foreign_form", form.words, here)
    form = replace(form, shown_windows=tuple(map(QuietWindow.model_validate, windows)))
    try:
        patch, zone = form.read(shown, posted, runtime.db.clock.now())
    except Invalid as error:
        typed = {name: posted.get(name, "") for name in shown}
        return _show(request, runtime, form, form.values() | shown, typed, error.errors)
    erased = partial(choices.left_no_trace, member.id)
    try:
        wanted = form.email_turned_on(shown, posted)
        await choosing.save(runtime, member, found, patch, wanted, Via.PAGE, erased)
        if zone:
            moved = Profile(timezone=zone)
            await profiles.set_profile(runtime, member, moved, merge=True, erased=erased)
    except profiles.Erased:
        return trouble(request, 404, "erased", form.words)
    return RedirectResponse(f"{here}?saved", 303, HEADERS)


def _show(
    request: Request,
    runtime: Runtime,
    form: PreferenceForm,
    shown: Values,
    typed: Values,
    errors: Sequence[FieldError] = (),
) -> Response:
    recipient = form.choices.recipient
    return branded_page(
        request,
        "preferences.html",
        recipient.account,
        status=422 if errors else 200,
        form=form,
        values={**shown, **typed},
        shown=runtime.keyring.token(
            _FORM,
            [
                fold(recipient.id or "", recipient.account.id),
                shown,
                [*map(as_stored, form.windows)],
            ],
        ),
        errors={each.field: each.message for each in errors},
        saved="saved" in request.query_params and not errors,
        pause=form.pause(runtime.db.clock.now()),
        words=form.words,
        address=_masked(form.choices.email),
        zones=sorted(usual_zones() | {shown["timezone"]}),
    )


def _masked(email: str | None) -> str | None:
    """The link never expires, so whoever has an old mailbox must not learn the new address."""
    if not email:
        return None
    name, _, domain = email.rpartition("@")
    return f"{name[:1]}•••@{domain[:1]}•••.{domain.rpartition('.')[2]}"
