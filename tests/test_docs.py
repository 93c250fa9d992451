"""The manual's examples run, and its tables name what exists."""

import re
from pathlib import Path

import pytest

import jacl
from jacl.core.operator import REGISTRY
from jacl.kernels.selection import TABLE
from jacl.profiles import PROFILES
from tests.support.data import DATA, needs_data
from tools import support_tables

ROOT = Path(__file__).parents[1]
PAGES = {path.name: path.read_text(encoding="utf-8") for path in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]}
EXAMPLES = {name: code for name, text in PAGES.items() if (code := re.findall(r"```python\n(.*?)```", text, re.DOTALL))}


@pytest.mark.parametrize("page", sorted(EXAMPLES))
def test_examples_print_what_their_comments_say(page, capsys, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    code = "\n".join(EXAMPLES[page])
    exec(code, {})
    assert capsys.readouterr().out.splitlines() == re.findall(r"^ *print\(.*  # (.*)$", code, re.MULTILINE)


def test_every_name_in_the_manual_exists():
    assert set(re.findall(r"`jacl\.(\w+)", "".join(PAGES.values()))) <= set(jacl.__all__)


def test_the_generated_tables_are_current():
    assert PAGES["support.md"] == support_tables.page(), "run `python -m tools.support_tables`"


def test_every_rule_and_formulation_is_explained():
    rules = {rule.name for profile in PROFILES.values() for rule in profile.rules.values()}
    explained = {
        name for cell in re.findall(r"^\| (.*?) \|", PAGES["arithmetic.md"], re.M) for name in cell.split(", ")
    }
    assert {rule.split()[0] for rule in rules} <= explained
    formulations = {entry.name for entries in TABLE.values() for entry in entries}
    assert formulations <= set(re.findall(r"`(\w+)`", PAGES["kernels.md"]))


@needs_data
def test_each_of_acls_operators_has_a_row_that_names_an_operator():
    groups = re.findall(r"^- \*\*.*\*\* (.*)$", (DATA / "acl" / "OPERATORS.md").read_text(encoding="utf-8"), re.M)
    names = {name for group in groups for name in group.split(", ")}
    rows = re.findall(r"^\| (`.*?`) \| `jacl\.(\w+)`", PAGES["acl.md"], re.M)
    assert len(names) == 95
    assert names <= {name for cell, operator in rows if operator in REGISTRY for name in re.findall(r"\w+", cell)}


@pytest.mark.parametrize("page", sorted(PAGES))
def test_links_lead_somewhere(page):
    folder = ROOT if page == "README.md" else ROOT / "docs"
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", PAGES[page]):
        path = folder / (target or page)
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)$", path.read_text(encoding="utf-8"), re.M)
            assert anchor in {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}
