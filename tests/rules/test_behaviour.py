"""How rules behave, as scenarios on the virtual clock. They are in folder/tests."""

from pathlib import Path

import pytest

from tidings.config.folder import read_folder
from tidings.config.loader import load
from tidings.simulation.playing import play
from tidings.simulation.report import side_by_side
from tidings.simulation.scenario import read_cases

FOLDER = Path(__file__).with_name("folder")
CONFIG = load(read_folder(FOLDER))


@pytest.mark.parametrize("case", read_cases(FOLDER, CONFIG), ids=lambda case: case.name)
def test_rules_behave_as_described(case):
    verdict = play(CONFIG, case)
    assert verdict.passed, "\n".join(side_by_side(case.scenario, verdict))
