import re
import shlex
from pathlib import Path

import pytest
from pydantic import BaseModel
from typer.testing import CliRunner

from tidings.cli.main import app
from tidings.config.loader import load
from tidings.config.reading import parts_of
from tidings.config.spec import CallbackSpec, InboxSpec, SourceSpec
from tidings.providers.base import ProviderSpec
from tidings.rules.spec import Category, ChannelSpec, Defaults
from tidings.rules.steps import Rule
from tidings.simulation import scenario

ROOT = Path(__file__).parents[2]


def blocks(page, language):
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```", (ROOT / "docs" / page).read_text())


def keys_of(model, within=()):
    for key, field in model.model_fields.items():
        yield field.alias or key
        for part in parts_of(field.annotation):
            if isinstance(part, type) and issubclass(part, BaseModel) and part not in within:
                yield from keys_of(part, (*within, model))


def quoted_words(page):
    spans = re.findall(r"`([^`\n]+)`", (ROOT / "docs" / page).read_text())
    return set(re.findall(r"\w+", " ".join(spans)))


@pytest.mark.parametrize(
    "model",
    [Defaults, Category, ProviderSpec, ChannelSpec, Rule, CallbackSpec, SourceSpec, InboxSpec],
)
def test_every_config_key_is_documented(model):
    assert set(keys_of(model)) - quoted_words("configuration.md") <= quoted_words("rules.md")


def test_every_scenario_key_is_documented():
    models = (scenario.Scenario, scenario.Action, scenario.Expected, scenario.ExpectedDecision)
    assert {key for each in models for key in each.model_fields} <= quoted_words("testing.md")


def test_the_example_config_is_clean():
    [text] = blocks("configuration.md", "yaml")
    config = load({"tidings.yaml": text})
    assert (list(config.rules.rules), config.warnings) == (["shipped"], ())


def test_the_recipes_are_the_examples_files():
    shown = [each.split("\n", 1) for each in blocks("recipes.md", "yaml")]
    assert len(shown) == 20
    for heading, text in shown:
        [file] = (ROOT / "tidings/dev").glob(f"*/{heading.removeprefix('# ')}")
        assert file.read_text() == text


def test_the_testing_page_runs_as_it_is_shown(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for line in blocks("testing.md", "sh")[0].splitlines():
        assert CliRunner().invoke(app, shlex.split(line)[1:]).exit_code == 0, line
    Path("notifications/tests/morning.yaml").write_text(blocks("testing.md", "yaml")[0])
    Path("notifications/tests/tenants.yaml").write_text(blocks("testing.md", "yaml")[1])
    assert "3 passed" in CliRunner().invoke(app, ["test", "notifications"]).stdout
    config = Path("notifications/tidings.yaml")
    config.write_text(config.read_text().replace("wait: 2d", "wait: 3d"))
    failed = CliRunner().invoke(app, ["test", "notifications"])
    assert blocks("testing.md", "text")[0] in failed.stdout


def prose(page):
    return re.sub(r"(?ms)^ *```.*?^ *```", "", page.read_text())


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", prose(page))
    return {re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings}


def test_every_link_in_the_manual_leads_somewhere():
    broken = []
    for page in (*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")):
        for path, anchor in re.findall(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)", prose(page)):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {path}#{anchor}")
    assert broken == []


def test_the_readme_lists_every_page():
    table = (ROOT / "README.md").read_text().partition("## Manual")[2]
    assert [each.name for each in ROOT.glob("docs/*.md") if f"/{each.name})" not in table] == []
