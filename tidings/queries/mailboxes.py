"""Whether the providers' bounce mailboxes are being read."""

from datetime import datetime

from pydantic import Field

from tidings.model.paging import View
from tidings.runtime.live import Runtime
from tidings.store import mailboxes


class MailboxStatus(View):
    read_at: datetime | None = Field(description="The last reading that went well.")
    trouble: str | None = Field(description="Why the latest reading failed, if it did.")


async def by_provider(runtime: Runtime) -> dict[str, MailboxStatus]:
    if not (names := [n for n, each in runtime.config.providers.items() if each.reads_bounces]):
        return {}
    async with runtime.db.read() as tx:
        states = await mailboxes.load(tx)
    return {
        name: MailboxStatus(read_at=state.read_at, trouble=state.trouble)
        for name in names
        for state in [states.get(name, mailboxes.UNREAD)]
    }
