"""`check` finds planted faults of each kind, and shortens them."""

import sys

import pytest

import chat_formats
import peg
from chat_formats import ChatBuilder, ChatParser
from chat_formats.reading.stream import ChatStream
from peg.checking.promises import Promise
from peg.parsing.results import Stream
from tests.support.awkward_tools import NESTED, PREFIXED, UNIONS, tool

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


def calling(arguments):
    return ChatParser(p.build(p.tool("<" + p.tool_name("f") + ">" + arguments)))


class TestChat:
    def test_a_marker_that_ends_a_string_too_soon(self):
        arguments = p.lenient(parser=p.tool_args(p.until("</call>")), grammar=p.json_object())
        found = chat_formats.check(calling(arguments + "</call>"))
        assert found.promise is Promise.GRAMMAR
        assert found.text.count("</call>") == 2
        assert len(found.text) < 35

    @pytest.mark.parametrize("text", ["[]", '{"a": NaN}', "{'a': 1}", '{"a": "\n"}'])
    def test_arguments_that_are_no_json_object(self, text):
        assert "no JSON object" in chat_formats.check(calling(p.tool_args(text))).detail

    @pytest.mark.parametrize("has_jsonschema", [True, False])
    def test_a_value_of_the_wrong_type(self, has_jsonschema, monkeypatch):
        if not has_jsonschema:
            monkeypatch.setitem(sys.modules, "jsonschema", None)
        parameters = {"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]}

        def check(read):
            argument = p.tool_arg('"' + p.tool_arg_name("n") + '"' << ":" << read(p.json_number()))
            return chat_formats.check(calling(p.schema("{" << argument << "}", parameters, name="f")))

        assert check(p.tool_arg_value) is None
        found = check(p.tool_arg_string)
        assert (found.promise, len(found.text)) == (Promise.SCHEMA, len('<f>{"n":0}'))

    @pytest.mark.parametrize("name", ["hermes", "gemma4", "lfm2", "qwen3-coder"])
    def test_no_false_alarm_without_jsonschema(self, name, monkeypatch):
        monkeypatch.setitem(sys.modules, "jsonschema", None)
        parser = chat_formats.get(name).parser([*PREFIXED, NESTED, UNIONS], "required")
        assert chat_formats.check(parser, samples=20) is None

    def test_an_answer_that_breaks_its_schema(self):
        answer = p.schema(
            '"' + p.content(p.json_string_content()) + '"', {"const": "1"}, name="response_format"
        )
        assert broken(chat_formats.check(ChatParser(p.build(answer)))) == (Promise.SCHEMA, '"1"')

    def test_what_the_grammar_warns_of_is_no_fault(self):
        unique = {"type": "array", "items": {"type": "integer"}, "uniqueItems": True, "minItems": 5}
        parser = chat_formats.get("hermes").parser([tool("f", {"n": unique}, ["n"])], "required")
        assert parser.grammar().warnings
        assert chat_formats.check(parser, samples=40) is None

    def test_a_delta_that_is_lost(self, monkeypatch):
        finish = ChatStream.finish
        monkeypatch.setattr(ChatStream, "finish", lambda *given: finish(*given)[:0])
        found = chat_formats.check(chat_formats.get("hermes").parser(PREFIXED), samples=50)
        assert (found.promise, len(found.text)) == (Promise.STREAMING, 1)

    def test_a_result_that_depends_on_the_pieces(self, monkeypatch):
        feed = ChatStream.feed
        monkeypatch.setattr(ChatStream, "feed", lambda self, text: feed(self, text.replace("ab", "")))
        assert chat_formats.check(ChatParser(p.build(p.content(p.chars("[ab]"))))).promise is Promise.CHUNKING
