"""`check` finds planted faults of each kind, and shortens them."""

import pytest

import chat_formats
import peg
from chat_formats import ChatBuilder
from peg.checking.promises import Promise
from peg.parsing.stream import Stream

p = ChatBuilder()
digits = p.chars("[0-9]")
SOUND = p.build(p.tag("text", p.until("<n>")) + p.optional(p.rule("call", "<n>" + digits, trigger=True)))


def broken(found):
    return found.promise, found.text


def test_sound_definitions_pass():
    assert peg.check(SOUND) is None
    assert chat_formats.check(p.build(p.tag("value", p.json())), samples=30) is None


@pytest.mark.parametrize(
    ("parser", "text"),
    [
        (p.choice("a", "ab"), "ab"),
        (p.zero_or_more("a") + "a", "a"),
        (p.negate("ab") + p.chars("[ab]"), "ab"),
        (p.optional("a" + p.cut() + "b") + "ac", "ac"),
        (p.until("aa") + p.optional("aa"), "aaa"),
        (p.lenient(parser=p.until("<a long end marker>"), grammar=p.rest()), "<a long end marker>"),
    ],
)
def test_a_grammar_that_accepts_too_much(parser, text):
    assert broken(peg.check(p.build(parser))) == (Promise.GRAMMAR, text)


def test_a_lazy_grammar_that_ends_too_soon():
    arena = p.build(p.until("<n>") + p.rule("unended", "<n>1", trigger=True) + ".")
    assert broken(peg.check(arena)) == (Promise.GRAMMAR, "<n>1")


def test_the_report():
    assert str(peg.check(p.build(p.optional("\n") + "\n"))).splitlines()[:3] == [
        "broken promise: the grammar accepts no more than the parser",
        r'text: "\n"',
        r'line 2, column 1: expected "\n", found the end of input',
    ]


def test_a_seed_repeats_a_search():
    arena = p.build(p.lenient(parser="", grammar=p.chars("[^a]", 5, 5)))
    assert peg.check(arena, seed=1) == peg.check(arena, seed=1) != peg.check(arena, seed=2)


def test_a_stream_that_loses_text(monkeypatch):
    feed = Stream.feed
    monkeypatch.setattr(Stream, "feed", lambda *given: [e for e in feed(*given) if e != peg.Text("<nn")])
    assert broken(peg.check(SOUND)) == (Promise.STREAMING, "<nn")


def test_a_document_that_loses_something(monkeypatch):
    to_json = peg.Arena.to_json
    monkeypatch.setattr(
        peg.Arena, "to_json", lambda self: to_json(self).replace(b'"tag":"text"', b'"tag":"t"')
    )
    assert broken(peg.check(SOUND)) == (Promise.DATA, "")
    monkeypatch.setattr(peg.Arena, "to_json", lambda self: to_json(self).replace(b"true", b"false"))
    assert "another lazy grammar" in peg.check(SOUND).detail


@pytest.mark.parametrize(
    "call", [lambda: peg.check("a"), lambda: chat_formats.check(None), lambda: peg.check(SOUND, samples=0)]
)
def test_misuse(call):
    with pytest.raises(peg.Error, match="not"):
        call()
