"""The manual's examples run, and its tables name what exists."""

import re
from pathlib import Path

import pytest

import jacl
from jacl.core.operator import REGISTRY
from jacl.kernels.selection import TABLE
from jacl.models.translators import TRANSLATORS

ROOT = Path(__file__).parents[1]
PAGES = {path.name: path.read_text(encoding="utf-8") for path in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]}
EXAMPLES = {name: code for name, text in PAGES.items() if (code := re.findall(r"```python\n(.*?)```", text, re.DOTALL))}


@pytest.mark.parametrize("page", sorted(EXAMPLES))
def test_examples_print_what_their_comments_say(page, capsys, monkeypatch):
    monkeypatch.chdir(ROOT)
    code = "\n".join(EXAMPLES[page])
    exec(code, {})
    assert capsys.readouterr().out.splitlines() == re.findall(r"^print\(.*  # (.*)$", code, re.MULTILINE)


def test_every_name_in_the_manual_exists():
    assert set(re.findall(r"`jacl\.(\w+)", "".join(PAGES.values()))) <= set(jacl.__all__)


def test_the_tables_are_complete():
    for page in ("acl.md", "operators.md"):
        assert set(REGISTRY) <= set(re.findall(r"`jacl\.(\w+)", PAGES[page]))
    assert set(TRANSLATORS) <= set(re.findall(r"[A-Z][A-Z_0-9]+", PAGES["models.md"]))
    assert {entry.name for entries in TABLE.values() for entry in entries} <= set(
        re.findall(r"`(\w+)`", PAGES["architecture.md"])
    )
