"""A document that loads is safe to use."""

import pytest

import peg
from peg import limits
from peg.errors import LimitError
from tests.support.capped import run_capped
from tests.support.hostile_documents import HOSTILE_DOCUMENTS, use

SHARED = r"expands to [\d,]+ characters, most of all since parsers\[\d+\] has [\d,]+ and is used"
REFUSED = {
    **dict.fromkeys(["literal", "literal in a choice", "literal in a rule", "literal that doubles"], SHARED),
    **dict.fromkeys(["token", "class", "wide class", "short parts"], SHARED),
    **dict.fromkeys(["delimiters", "literal in a delimiter"], "the root has delimiters of"),
    "shared delimiter": r"parsers\[\d+\] has delimiters of",
    "first characters": "ranges apart",
}
BUDGETS = {
    "hard regexes": ("DOCUMENT_REGEX_STEPS", "the regexes up to parsers["),
    "hard schemas": ("REQUEST_STEPS", "s: #: this schema and those before it"),
    **dict.fromkeys(
        ["hard delimiters", "rows in rows", "wide rows", "long row names"], ("GRAMMAR_STEPS", "the grammar's")
    ),
}


@pytest.mark.parametrize("name", REFUSED)
def test_what_expands_is_refused_with_its_cause(name):
    with pytest.raises(LimitError, match=REFUSED[name]):
        peg.Arena.from_json(HOSTILE_DOCUMENTS[name]())


@pytest.mark.parametrize("name", BUDGETS)
def test_many_costly_parts_share_a_budget(name, monkeypatch):
    constant, message = BUDGETS[name]
    monkeypatch.setattr(limits, constant, 50_000)
    monkeypatch.setattr(limits, "GRAMMAR_STEPS_PER_TOOL", 0)
    with pytest.raises(LimitError) as raised:
        peg.Arena.from_json(HOSTILE_DOCUMENTS[name]()).grammar()
    assert str(raised.value).startswith(message)


@pytest.mark.slow
@pytest.mark.parametrize("name", [name for name in HOSTILE_DOCUMENTS if name not in REFUSED | BUDGETS])
def test_the_rest_is_used_in_little_time_and_memory(name):
    run_capped(f"from {use.__module__} import *; use(HOSTILE_DOCUMENTS[{name!r}]())")


def test_a_long_literal_that_is_shared_is_written_once():
    p, text = peg.Builder(), "a" * 5_000
    long = p.literal(text)
    arena = peg.Arena.from_json(p.build(p.choice(*(f"{n}:" + long for n in range(50)))).to_json())
    assert arena.grammar().text.count(text) == 1
    assert arena.parse(f"7:{text}").ok


def test_a_long_delimiter_is_held_back_at_the_end_of_a_chunk():
    p, delimiter = peg.Builder(), "<" + "ab" * 30 + ">"
    arena, text = p.build(p.until(delimiter)), f"x{delimiter[:-1]}y{delimiter}z"
    for cut in range(len(text)):
        stream = arena.stream()
        stream.feed(text[:cut])
        stream.feed(text[cut:])
        stream.finish()
        assert stream.end == text.index(delimiter)
