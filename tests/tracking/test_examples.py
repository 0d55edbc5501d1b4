import re
from pathlib import Path

import pytest

from tidings.config.loader import load
from tidings.model.delivery import Reason, Status

DOCS = Path(__file__).parents[2] / "docs"


@pytest.mark.parametrize(
    ("page", "section"), [("tracking", "callbacks"), ("privacy", "categories")]
)
def test_the_config_examples_load(page, section):
    [example] = re.findall(r"```yaml\n(.*?)```", (DOCS / f"{page}.md").read_text(), re.DOTALL)
    assert load({"tidings.yaml": example}).written[section]


def test_every_status_and_reason_is_explained():
    table = (DOCS / "tracking.md").read_text().partition("## Receipts")[0]
    assert [each for each in (*Status, *Reason) if f"`{each}`" not in table] == []
