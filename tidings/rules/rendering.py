"""A delivery's content, from the live templates."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from tidings.model.content import Content, Markup
from tidings.model.delivery import Channel, Delivery
from tidings.model.keys import Member
from tidings.model.links import Links
from tidings.rules.context import Context
from tidings.templates.actions import action_url
from tidings.templates.errors import TemplateError


class Rendered(NamedTuple):
    content: Content
    # Set for email that must carry the one-click headers.
    unsubscribe_url: str | None


def render(
    delivery: Delivery,
    context: Context,
    address: str,
    links: Links,
    markup: Markup | None = None,
    shorten: Callable[[str], str] | None = None,
    upgraded: bool = True,
) -> Rendered | TemplateError:
    """An error is given back, since it ends this one delivery and no other."""
    rules, recipient = context.rules, context.recipient
    templates = rules.templates_with(delivery.template)
    try:
        variables = context.variables()
        email = delivery.channel is Channel.EMAIL
        used = templates.names(delivery.template)
        unsubscribe_url = preferences_url = None
        category = rules.category(delivery.category)
        if (email or "unsubscribe_url" in used) and not category.mandatory:
            only_email = category.leaves_only_email(delivery.channel)
            # The first release could not read a link that names it, and an SMS would pay for it.
            id = delivery.id if upgraded and delivery.channel is not Channel.SMS else None
            whose = delivery.category, recipient.id, address, delivery.tenant
            unsubscribe_url = links.unsubscribe(*whose, only_email=only_email, delivery=id)
        if (email or "preferences_url" in used) and recipient.id is not None:
            preferences_url = links.preferences(Member(delivery.tenant, recipient.id))
        variables |= {"unsubscribe_url": unsubscribe_url, "preferences_url": preferences_url}
        if "action_url" in used:
            variables["action_url"] = action_url(partial(links.action, delivery.id))
        content = templates.render(
            delivery.template,
            delivery.channel,
            variables,
            locale=rules.locale_of(recipient),
            zone=rules.zone_of(recipient),
            missing=rules.defaults.missing,
            markup=markup,
            shorten=shorten,
            pixel=None if context.sensitive(delivery) else partial(links.pixel, delivery.id),
        )
    except TemplateError as error:
        return error
    return Rendered(content, unsubscribe_url if email else None)
