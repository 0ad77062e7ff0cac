"""What every format must do alike."""

import json
import pickle
import random
from concurrent.futures import ThreadPoolExecutor

import jsonschema
import pytest

import chat_formats
import peg
from chat_formats import ChatParser
from tests.support.promises import calls_of, read
from tests.support.replies import ARGUMENTS, REPLIES, SAID, THOUGHT, TOOLS
from tests.support.slow import in_every_format, in_the_core, slow_except

CALL = ("forecast", json.loads(ARGUMENTS))
ANSWER = {"type": "object", "properties": {"note": {"type": "string"}}, "required": ["note"]}
AS_JSON = {"type": "json_schema", "json_schema": {"name": "answer", "schema": ANSWER}}


def parser_of(name, **request):
    return chat_formats.get(name).parser(**{"tools": TOOLS, **request})


def samples(grammar, count=25):
    rng = random.Random(0)
    return [grammar.sample(rng) for _ in range(count)]


@in_every_format
def test_reads_its_reply(name):
    reply = REPLIES[name]
    message = read(parser_of(name), reply, in_grammar=True)
    assert calls_of(message) == [CALL]
    assert message.reasoning == (THOUGHT if THOUGHT in reply else "")
    assert message.content == (SAID if SAID in reply else "")


@in_every_format
def test_drops_a_final_end_of_turn(name):
    parser = parser_of(name)
    assert parser.end_of_turn == {stop.strip() for stop in parser.stop}
    for stop in chat_formats.get(name).stop:
        assert read(parser, REPLIES[name] + stop) == parser.parse(REPLIES[name], id_seed=1)


@in_every_format
def test_reads_an_unknown_tool(name):
    message = read(parser_of(name), REPLIES[name].replace("forecast", "tide.table-2"))
    assert calls_of(message) == [("tide.table-2", CALL[1])]


@in_every_format
def test_a_reply_cut_inside_an_argument_is_truncated(name):
    reply = REPLIES[name]
    message = read(parser_of(name), reply[: reply.index("Oslo") + 2])
    assert (message.status, message.tool_calls, message.unparsed) == ("truncated", [], "")
    assert message.unfinished_call.name == "forecast"
    assert message.unfinished_call.arguments.endswith('"Os')


@in_every_format
def test_the_caller_can_say_that_a_reply_was_cut(name):
    message = parser_of(name).parse(REPLIES[name], truncated=True)
    finished = [] if name == "beam" else [CALL]  # It has no closer, so more arguments might have come.
    assert (message.status, calls_of(message)) == ("truncated", finished)


@in_every_format
def test_arguments_are_sent_as_they_arrive(name):
    reply = REPLIES[name]
    stream = parser_of(name).stream()
    stream.feed(reply[: reply.index("Oslo") + 1])
    sent = [delta.arguments for delta in stream.feed("sl")]
    assert sent == ([] if name == "mistral-nemo" else ["sl"])


@in_every_format
def test_with_tool_choice_none_a_call_is_content(name):
    parser = parser_of(name, tool_choice="none")
    message = read(parser, REPLIES[name])
    assert not message.tool_calls and "forecast" in message.content and "Oslo" in message.content
    assert not parser.grammar().accepts(REPLIES[name])


@pytest.mark.parametrize(
    ("request_", "fewest", "most", "names"),
    [
        ({}, 0, 99, {"forecast", "clock"}),
        pytest.param({"tool_choice": "required"}, 1, 99, {"forecast", "clock"}, marks=pytest.mark.slow),
        ({"tool_choice": "required", "parallel_tool_calls": False}, 1, 1, {"forecast", "clock"}),
        pytest.param(
            {"tool_choice": {"type": "function", "function": {"name": "forecast"}}},
            1,
            1,
            {"forecast"},
            marks=pytest.mark.slow,
        ),
    ],
)
@in_the_core
def test_samples_of_the_grammar_obey_the_request(name, request_, fewest, most, names):
    parser = parser_of(name, **request_)
    schemas = {tool["function"]["name"]: tool["function"]["parameters"] for tool in TOOLS}
    called = set()
    for text in samples(parser.grammar()) + samples(parser.grammar(lazy=True)):
        message = parser.parse(text)
        assert message.status == "complete" and fewest <= len(message.tool_calls) <= most, text
        for tool, arguments in calls_of(message):
            jsonschema.validate(arguments, schemas[tool])
            called.add(tool)
    assert called == names


@in_the_core
def test_only_an_optional_call_has_triggers(name):
    assert parser_of(name).grammar(lazy=True).triggers
    forced = parser_of(name, tool_choice="required")
    assert forced.grammar(lazy=True) == forced.grammar()
    assert not forced.grammar().triggers and not forced.grammar().warnings


@in_the_core
def test_a_json_answer_satisfies_its_schema(name):
    parser = parser_of(name, tools=None, response_format=AS_JSON)
    for text in samples(parser.grammar()):
        jsonschema.validate(json.loads(parser.parse(text).content), ANSWER)


@in_the_core
def test_a_call_inside_a_json_answer_is_text(name):
    parser = parser_of(name, response_format=AS_JSON)
    answer = json.dumps({"note": REPLIES[name].replace("\n", "")}, ensure_ascii=False)
    content = chat_formats.get(name).syntax.content
    text = "</think>" * parser.start.in_reasoning + content.open + answer + content.close
    message = read(parser, text, in_grammar=True)
    assert (message.content, message.tool_calls) == (answer, [])


@in_the_core
def test_a_parser_pickles_and_serves_many_threads(name):
    parser = pickle.loads(pickle.dumps(parser_of(name)))
    assert isinstance(parser, ChatParser)

    def streamed(_):
        stream = parser.stream()
        for char in REPLIES[name]:
            stream.feed(char)
        stream.finish()
        return calls_of(stream.message) + calls_of(parser.parse(REPLIES[name]))

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(streamed, range(8))) == [[CALL, CALL]] * 8


@pytest.mark.parametrize(
    "awkward", slow_except(['a"b', "a\\b", "a\nb", "a b", "<tool_call>", '" | [^x]* "', "天気", "a:b"], 'a"b')
)
@in_the_core
def test_a_tool_name_stays_text_or_is_refused(name, awkward):
    try:
        parser = parser_of(name, tools=[{"name": awkward}], tool_choice="required")
    except peg.Error as error:
        assert repr(awkward) in str(error)
        return
    for text in samples(parser.grammar(), 3):
        assert {call.name for call in read(parser, text).tool_calls} == {awkward}


@pytest.mark.parametrize(
    "awkward", slow_except(['a"b', "a\\b", "a\nb", "a b", "</parameter>", '" | [^x]* "', "'", "天気"], 'a"b')
)
@pytest.mark.parametrize("place", ["key", "value"])
@in_the_core
def test_a_key_or_an_enum_value_stays_text_or_is_warned_of(name, awkward, place):
    key, value = (awkward, "x") if place == "key" else ("x", awkward)
    schema = {"properties": {key: {"enum": [value]}}, "required": [key]}
    parser = parser_of(name, tools=[{"name": "f", "parameters": schema}], tool_choice="required")
    if (grammar := parser.grammar()).warnings:
        assert grammar.warnings[0].startswith("f: #/properties") and "cannot write" in grammar.warnings[0]
        return
    for text in samples(grammar, 3):
        assert calls_of(parser.parse(text))[0] == ("f", {key: value})
