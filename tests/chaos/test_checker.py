"""The checker can fail: each row spoils clean evidence in one way."""

import pytest

from chaos.checker import Breach
from chaos.recovery import Recovery
from chaos.rules import CAP, Kind
from tests.chaos.stories import DOUBTED, ONCE, found, story, together


def in_line(*takes, places=(2, 3, 4)):
    """Deferred at one moment, oldest first, to these places, and then taken at these times."""
    return together(
        *(
            story(Kind.DEFERRED, f"scheduled/capped@1>{p} sending@{t} sent@9", (t,), ids=[f"e{n}"])
            for n, (t, p) in enumerate(zip(takes, places, strict=False))
        )
    )


def newcomer(taken_at, older):
    """The first goes at 2, an older one has that history, and the newest is never deferred."""
    histories = "scheduled@1 sending@2", older, f"scheduled@1 sending@{taken_at}"
    return together(
        *(story(Kind.DEFERRED, f"{h} sent@9", (8,), ids=[f"e{n}"]) for n, h in enumerate(histories))
    )


def thinned(history, arrivals, holds=("a", "b"), *, carrier=None, **other):
    """A digest that `b` carries, and another event that had joined it."""
    return together(
        story(Kind.THINNED, "", (), ids=["a"], not_before=0, **other),
        story(
            Kind.THINNED, history, arrivals, ids=["b"], holds=holds, not_before=0, **carrier or {}
        ),
    )


@pytest.mark.parametrize(
    "evidence",
    [
        story(),
        story(history=DOUBTED, arrivals=(2.5, 7.5)),
        story(Kind.TEXT, "scheduled@1 sending@2 unknown@6"),
        story(Kind.CANCELLED, stopped_at=2.2),
        story(Kind.CANCELLED, "scheduled@1 cancelled@2", (), stopped_at=2),
        story(Kind.ERASED, "", known=False, stopped_at=2.2),
        story(Kind.CAPPED, ids=[f"e{n}" for n in range(CAP)]),
        story(Kind.UNINVITED, "skipped@1", (), reason="opted_out"),
        in_line(2, 2.5, 3),
        # The older one came to the cap only after the other had passed it.
        newcomer(3, older="scheduled/capped@3.1 sending@3.5"),
        # The older one's worker froze before it reached the cap.
        newcomer(3, older="scheduled/capped@2>3.5 sending@3.5"),
        in_line(2, 4, 3, places=(2, 4, 3)),
        thinned(ONCE, (2.5,), ("b",), stopped_at=1.5),
        thinned(DOUBTED, (2.5, 7.5), stopped_at=4),
        thinned(DOUBTED, (2.5, 7.5), carrier={"stopped_at": 4}),
    ],
)
def test_what_the_guarantees_allow_passes(evidence):
    assert found(evidence) == set()


@pytest.mark.parametrize(
    ("evidence", "breach"),
    [
        (story(history="", arrivals=(), known=False), Breach.LOST),
        (story(history="", arrivals=()), Breach.LOST),
        (story(arrivals=()), Breach.LOST),
        (story(history="scheduled@1 cancelled@2", arrivals=()), Breach.WRONG_END),
        (story(Kind.TEXT, "scheduled@1 sending@2 sent@3", receipt=True), Breach.WRONG_END),
        (story(Kind.CAPPED, "skipped@1", (), reason="capped"), Breach.WRONG_END),
        (story(arrivals=(2.5, 2.6)), Breach.SILENT_REPEAT),
        (story(history=DOUBTED, arrivals=(2.5, 7.5, 7.6)), Breach.SILENT_REPEAT),
        (story(history=DOUBTED, arrivals=(2.5, 7.5), keys="ex"), Breach.SILENT_REPEAT),
        (story(Kind.TEXT, DOUBTED, (2.5, 7.5)), Breach.HELD_REPEAT),
        (story(history="scheduled@1 sending@2 unknown@2.1 delivered@3"), Breach.FALSE_DOUBT),
        (story(Kind.DELAYED, not_before=2.6), Breach.EARLY),
        (story(Kind.WAITING), Breach.EARLY),
        (story(Kind.EXPIRING, expires_at=1.9), Breach.LATE),
        (story(Kind.CODE, "scheduled@1 sending@9 sent@10", (9.5,)), Breach.LATE),
        (story(Kind.CANCELLED, stopped_at=1.9), Breach.LATE),
        (story(Kind.OPTED_OUT, DOUBTED, (2.5, 7.5), stopped_at=4), Breach.LATE),
        (story(Kind.ERASED, "", known=False, stopped_at=1.9), Breach.LATE),
        (story(Kind.DIGESTED, "", ()), Breach.DIGEST),
        (story(Kind.DIGESTED, ids=("a", "b"), holds=("a", "b")), Breach.DIGEST),
        (story(Kind.RECURRING, "", (), known=False), Breach.SLOT),
        (story(Kind.CAPPED, ids=[f"e{n}" for n in range(CAP + 1)]), Breach.LIMIT),
        (story(Kind.BUDGETED, ids=("a", "b")), Breach.LIMIT),
        (story(Kind.LARGE, cargo=7), Breach.LOST),
        (story(Kind.UNINVITED), Breach.UNINVITED),
        (story(Kind.ABANDONED, not_before=0, stopped_at=1.9), Breach.LATE),
        (story(Kind.FLEETING, expires_at=1.9), Breach.LATE),
        (thinned(ONCE, (2.5,), stopped_at=1.5), Breach.LATE),
        (thinned(ONCE, (2.5,), expires_at=1.5), Breach.LATE),
        (thinned(DOUBTED, (2.5, 7.5), stopped_at=4, carrier={"stopped_at": 5}), Breach.LATE),
        (thinned(ONCE, (2.5,), ("b",)), Breach.DIGEST),
        (in_line(2, 2.2), Breach.LIMIT),
        (in_line(2, 3, 2.5), Breach.OUT_OF_TURN),
        (in_line(2, 4, 3.5), Breach.OUT_OF_TURN),
        (newcomer(3, older="scheduled/capped@2 sending@3.5"), Breach.OUT_OF_TURN),
        (story(history=f"{ONCE} sent@4"), Breach.BACKWARDS),
    ],
)
def test_each_kind_of_breach_is_caught(evidence, breach):
    assert breach in found(evidence)


@pytest.mark.parametrize(
    ("resumed", "caught_up", "breaches"),
    [(1, 9, set()), (6, 9, {Breach.STUCK}), (None, 9, {Breach.STUCK}), (1, None, {Breach.STUCK})],
)
def test_work_must_resume_within_a_lease_and_catch_up(resumed, caught_up, breaches):
    assert found(story(), [Recovery(("a fault",), resumed, caught_up)]) == breaches
