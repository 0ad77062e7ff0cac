"""`chat_formats.check` finds planted faults in calls, answers and deltas."""

import sys

import pytest

import chat_formats
from chat_formats import ChatBuilder, ChatParser
from chat_formats.reading.stream import ChatStream
from peg.checking.promises import Promise
from tests.support.awkward_tools import NESTED, PREFIXED, UNIONS, tool

p = ChatBuilder()


def broken(found):
    return found.promise, found.text


def calling(arguments):
    return ChatParser(p.build(p.tool("<" + p.tool_name("f") + ">" + arguments)))


def test_a_marker_that_ends_a_string_too_soon():
    arguments = p.lenient(parser=p.tool_args(p.until("</call>")), grammar=p.json_object())
    found = chat_formats.check(calling(arguments + "</call>"))
    assert found.promise is Promise.GRAMMAR
    assert found.text.count("</call>") == 2
    assert len(found.text) < 35


@pytest.mark.parametrize("text", ["[]", '{"a": NaN}', "{'a': 1}", '{"a": "\n"}'])
def test_arguments_that_are_no_json_object(text):
    assert "no JSON object" in chat_formats.check(calling(p.tool_args(text))).detail


@pytest.mark.parametrize("has_jsonschema", [True, False])
def test_a_value_of_the_wrong_type(has_jsonschema, monkeypatch):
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
def test_no_false_alarm_without_jsonschema(name, monkeypatch):
    monkeypatch.setitem(sys.modules, "jsonschema", None)
    parser = chat_formats.get(name).parser([*PREFIXED, NESTED, UNIONS], "required")
    assert chat_formats.check(parser, samples=20) is None


def test_an_answer_that_breaks_its_schema():
    answer = p.schema('"' + p.content(p.json_string_content()) + '"', {"const": "1"}, name="response_format")
    assert broken(chat_formats.check(ChatParser(p.build(answer)))) == (Promise.SCHEMA, '"1"')


def test_what_the_grammar_warns_of_is_no_fault():
    unique = {"type": "array", "items": {"type": "integer"}, "uniqueItems": True, "minItems": 5}
    parser = chat_formats.get("hermes").parser([tool("f", {"n": unique}, ["n"])], "required")
    assert parser.grammar().warnings
    assert chat_formats.check(parser, samples=40) is None


def test_a_delta_that_is_lost(monkeypatch):
    finish = ChatStream.finish
    monkeypatch.setattr(ChatStream, "finish", lambda *given: finish(*given)[:0])
    found = chat_formats.check(chat_formats.get("hermes").parser(PREFIXED), samples=50)
    assert (found.promise, len(found.text)) == (Promise.STREAMING, 1)


def test_a_result_that_depends_on_the_pieces(monkeypatch):
    feed = ChatStream.feed
    monkeypatch.setattr(ChatStream, "feed", lambda self, text: feed(self, text.replace("ab", "")))
    assert chat_formats.check(ChatParser(p.build(p.content(p.chars("[ab]"))))).promise is Promise.CHUNKING
