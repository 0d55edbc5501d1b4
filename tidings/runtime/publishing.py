"""Publishing one template as a new version of the config."""

import asyncio
import secrets
from functools import partial

from tidings.config.changes import changes
from tidings.config.content_scope import Announced, beyond_wording
from tidings.config.drafts import TemplateDraft
from tidings.config.edits import Edit
from tidings.config.spec import Config
from tidings.config.template_texts import with_templates
from tidings.model.errors import Conflict, Forbidden
from tidings.model.releases import Release
from tidings.runtime.configs import Applied, applied, files_of
from tidings.runtime.live import Runtime
from tidings.store import announcements
from tidings.store.api_keys import ApiKey, Scope
from tidings.templates.library import Templates

_TRIES = 10


class Stale(Conflict):
    """Somebody else has changed the template since the editor read it."""


class _Overtaken(Exception):
    """Another version was stored while this one was being made."""


async def check(
    config: Config, draft: TemplateDraft, key: ApiKey, announced: Announced
) -> Templates:
    """The draft compiled, if the key may make its changes."""

    def checked() -> Templates:
        compiled = draft.compile(config)
        if not key.allows(Scope.ADMIN) and (
            reason := next(beyond_wording(config, draft, compiled, announced), None)
        ):
            raise Forbidden(f"This needs the admin scope: {reason}.")
        return compiled

    return await asyncio.to_thread(checked)


async def publish(
    runtime: Runtime, draft: TemplateDraft, key: ApiKey, revision: str | None
) -> Applied:
    """`revision` is that of the template which the draft was made from."""
    await runtime.gate.require("Editing a template", Release.SECOND)
    for _ in range(_TRIES):
        await runtime.reload()
        base = runtime.config
        live = TemplateDraft.of(base, draft.name)
        texts = draft.changed_files(base)
        # A request that is sent again finds its own work.
        if revision not in (None, live.revision) and (texts or draft.fields != live.fields):
            raise Stale(
                f"Somebody has changed the template {draft.name} since you read it, so nothing "
                "was published. Read it again, and make your change to that."
            )
        # Only now, or the other's change would be taken for this editor's mistake.
        await check(base, draft, key, await announcements.live_uses(runtime.db))
        files = await files_of(runtime, base.version) | texts
        if draft.fields != live.fields:
            files = await asyncio.to_thread(with_templates, files, {draft.name: draft.fields})
        try:
            edits = partial(_edits, base.version, key.signature)
            return applied(*await runtime.apply(files, key.signature, edits=edits))
        except _Overtaken:
            continue
    raise Conflict("The config keeps changing, so nothing was published. Try again.")


def _edits(base: int, by: str, old: Config, new: Config) -> list[Edit]:
    if old.version != base:
        raise _Overtaken
    made = [Edit(secrets.token_hex(8), c.section, c.name, base + 1, by) for c in changes(old, new)]
    return list({each.key: each for each in (*old.edits, *made)}.values())
