"""The ways in which a guarantee can be broken."""

from enum import Enum


class Breach(Enum):
    """Each with the number of the guarantee that it breaks."""

    LOST = 1, "lost"
    WRONG_END = 1, "wrong ends"
    SILENT_REPEAT = 2, "silent repeats"
    HELD_REPEAT = 2, "repeats despite hold"
    FALSE_DOUBT = 2, "doubts of a call still in time"
    EARLY = 3, "sent early"
    LATE = 3, "sent after expiry, cancel, opt-out or erasure"
    UNINVITED = 3, "sent without an opt-in"
    CANCEL_ORDER = 3, "cancels out of order across a promotion"
    DIGEST = 4, "events not in exactly one digest"
    SLOT = 4, "slots not fired exactly once"
    LIMIT = 4, "caps or budgets exceeded"
    OUT_OF_TURN = 4, "sent out of turn behind a cap"
    BACKWARDS = 5, "statuses that moved back"
    POSITION = 5, "inbox positions that moved or were passed"
    STUCK = 5, "late recoveries"
    HASTY = 5, "late work done against its rules"
    SUPPRESSED = 6, "good addresses suppressed"
    HELD_UP = 6, "good messages held by poison ones"
    CROSSING = 7, "crossings between tenants"
    WAIT = 8, "waits that ended wrongly"
    FETCH = 8, "wrong fetches"
    NEEDLESS = 8, "needless fallbacks"
    CONSENT = 9, "consent records unlike the present state"
    FIGURES = 10, "figures unlike the ledger"


Finding = tuple[Breach, str]
