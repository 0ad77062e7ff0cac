"""The manual's examples run, and print what it says."""

import contextlib
import io
import re

import pytest

import peg.limits
from chat_formats.models import MODULES
from tests.support import ROOT, tokenizers

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
EXAMPLE = re.compile(r"^```python\n(.*?)^```\n(?:\s*^```text\n(.*?)^```$)?", re.DOTALL | re.MULTILINE)


def leads_somewhere(page, path, anchor):
    target = page.parent / path if path else page
    if not anchor or not target.exists():
        return target.exists()
    headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
    return anchor in (re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
class TestPage:
    def test_examples_print_what_is_shown(self, page, monkeypatch):
        if "from transformers" in page.read_text(encoding="utf-8"):
            tokenizers.plain("byte-level")  # This skips the test where the tokenizer cannot be had.
        monkeypatch.chdir(ROOT)
        namespace = {"__name__": "example"}
        for example in EXAMPLE.finditer(page.read_text(encoding="utf-8")):
            with contextlib.redirect_stdout(io.StringIO()) as printed:
                exec(example[1], namespace)
            assert example[2] is None or printed.getvalue().rstrip() == example[2].rstrip()

    def test_links_lead_somewhere(self, page):
        prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)
        links = set(re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose))
        assert [link for link in links if not leads_somewhere(page, *link)] == []


def test_the_manual_names_every_limit_and_format():
    limits, formats = (
        (ROOT / "docs" / page).read_text(encoding="utf-8") for page in ("limits.md", "models.md")
    )
    assert [name for name in vars(peg.limits) if name.isupper() and f"`{name}`" not in limits] == []
    assert [name for name in MODULES if f"| `{name}` |" not in formats] == []
