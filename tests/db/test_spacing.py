import pytest

from tidings.db.spacing import Spacing


@pytest.mark.parametrize(
    ("size", "seconds", "gap"),
    [
        (1, [0.03] * 60, 0.004),
        (100, [0.005] * 60, 0.01),
        (100, [0.03] * 60, 0.06),
        (100, [5] * 60, 0.08),
        (100, [0.005] * 60 + [30], 0.029),
        (100, [5] * 60 + [0.005] * 60, 0.01),
        (200, [0.03] * 60, 0),
    ],
)
def test_the_gap_is_long_only_while_many_items_come_and_batches_are_slow(size, seconds, gap):
    spacing = Spacing(200, urgent=False)
    gaps = [spacing.gap(size, each) for each in seconds]
    assert gaps[-1] == pytest.approx(gap, abs=0.001)
