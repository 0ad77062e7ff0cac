"""Requests and the registry."""

import pytest

import chat_formats
import peg
from tests.support.replies import REPLIES, TOOLS

QWEN = chat_formats.get("qwen3")


def tool(name, parameters):
    return {"type": "function", "function": {"name": name, "parameters": parameters}}


@pytest.mark.parametrize(
    ("request_", "cause"),
    [
        ({"tools": TOOLS + TOOLS[:1]}, "two tools are named 'forecast'"),
        ({"tools": TOOLS[0]}, "tools must be a list"),
        ({"tools": ["forecast"]}, r"tools\[0\] must be an object"),
        ({"tools": [{"type": "function", "function": {}}]}, r"tools\[0\] needs a name"),
        ({"tools": [{"type": "web_search"}]}, "only functions"),
        ({"tools": [{"name": "f" * 300}]}, "the limit is 256"),
        ({"tools": [tool("f", {}), tool("f" * 300, {})]}, r"tools\[1\] has a name of 300"),
        ({"tools": [tool("f", {}), tool("", {})]}, r"tools\[1\] needs a name"),
        ({"tools": [tool(["f"], {})]}, r"tools\[0\] needs a name"),
        ({"tools": [tool("f", {}), tool("g", "a")]}, "tool 'g' must be a JSON Schema object"),
        ({"tools": [tool("f", {}) | {"type": "web_search"}]}, "only functions"),
        ({"tools": [{"name": "f", "parameters": ["a"]}]}, "tool 'f' must be a JSON Schema object"),
        ({"tools": [{"name": "f", "parameters": {"enum": {1}}}]}, "cannot be written as JSON"),
        ({"tools": TOOLS, "tool_choice": {"function": {"name": "tides"}}}, "'tides', which is not among"),
        ({"tool_choice": "required"}, "there are no tools"),
        ({"tool_choice": "any"}, "tool_choice must be"),
        ({"parallel_tool_calls": "yes"}, "must be true or false"),
        ({"response_format": {"type": "xml"}}, "response_format must be"),
        ({"response_format": {"type": "json_schema", "json_schema": {"name": "a"}}}, "must be a JSON Schema"),
        ({"response_format": {"type": "json_object"}, "prompt": '<|im_start|>assistant\n{"a'}, "JSON answer"),
        ({"prompt": ["a"]}, "prompt must be a str"),
        ({"vocabulary": {"a": 0}}, "must be a peg.Vocabulary, not dict"),
        ({"reasoning_budget": -1}, "must be a count of tokens"),
        ({"reasoning_budget": 5}, "needs a vocabulary"),
        ({"reasoning_budget": 5, "vocabulary": peg.Vocabulary([b"a"])}, "'</think>' to be one token"),
        ({"budget_message": "Enough."}, "needs a reasoning_budget"),
        ({"reasoning_budget": 5, "budget_message": "a\ud800b"}, r"budget_message holds '\\ud800'"),
        ({"reasoning_budget": 5, "budget_message": "a\0b"}, r"budget_message holds '\\x00'"),
    ],
)
def test_a_bad_request_names_its_cause(request_, cause):
    with pytest.raises(peg.Error, match=cause):
        QWEN.parser(**request_)


def test_equal_requests_share_a_parser_and_a_changed_one_does_not():
    tools = [{"name": "f", "parameters": {"properties": {"a": {"const": 2**70}}}}]
    parser = QWEN.parser(tools=tools)
    assert QWEN.parser(tools=list(tools), prompt="<|im_start|>assistant\n") is parser
    tools[0]["name"] = "g"
    assert QWEN.parser(tools=tools) is not parser
    assert str(2**70) in parser.grammar().text


@pytest.mark.parametrize("most", [9, 2**70])
def test_a_parser_keeps_the_tools_as_they_were_given(most):
    days = {"type": "integer", "maximum": most, "description": "Line\nbreaks\r\u2028\x85"}
    tools = [tool("first", {}), tool("stay", {"properties": {"days": days}})]
    parser = chat_formats.get("qwen3-coder").parser(tools)
    days["type"] = "string"
    tools.clear()
    reply = "<tool_call>\n<function=stay>\n<parameter=days>\n3\n</parameter>\n</function>\n</tool_call>"
    assert parser.parse(reply).tool_calls[0].arguments == '{"days": 3}'
    schema = {"type": "object", "properties": {"days": days | {"type": "integer"}}}
    assert parser.request.tools[1] == chat_formats.Tool("stay", schema)
    assert parser.request.allowed_tools == parser.request.tools


def test_a_choice_is_checked_against_the_tools_of_each_request():
    choice = {"function": {"name": "f"}}
    assert QWEN.parser([tool("g", {}), tool("f", {})], choice).request.allowed_tools[0].name == "f"
    with pytest.raises(peg.Error, match="'f', which is not among"):
        QWEN.parser([tool("g", {})], choice)


def test_allowed_tools_bind_the_grammar_only():
    subset = {"mode": "required", "tools": [{"type": "function", "function": {"name": "clock"}}]}
    parser = QWEN.parser(tools=TOOLS, tool_choice={"type": "allowed_tools", "allowed_tools": subset})
    assert parser.parse(REPLIES["qwen3"]).tool_calls
    assert "clock" in parser.grammar().text and "forecast" not in parser.grammar().text


def test_a_document_never_holds_the_prompt():
    assert b"secret" not in QWEN.parser(prompt="<|im_start|>assistant\n<think>secret").to_json()


def test_a_stop_string_that_begins_a_call_is_left_out_while_calls_are_possible():
    gigachat = chat_formats.get("gigachat3")
    assert set(gigachat.parser().stop) - set(gigachat.parser(tools=TOOLS).stop) == {"<|message_sep|>\n\n"}


def test_a_stream_takes_text_until_it_is_finished():
    stream = QWEN.parser().stream()
    with pytest.raises(peg.Error, match="must be a str, not bytes"):
        stream.feed(b"a")
    stream.feed("ab")
    stream.feed("cd")
    assert stream.message.content == "abcd"
    stream.feed("ef")
    assert (stream.finish(), stream.finish(), stream.message.content) == ([], [], "abcdef")
    with pytest.raises(peg.Error, match="finished"):
        stream.feed("g")


@pytest.mark.parametrize("chunk", [b"ab", None, 7, ["a"]])
def test_a_chunk_that_is_not_text_is_refused_in_the_middle_of_a_reply(chunk):
    stream = QWEN.parser().stream()
    stream.feed("ab")
    stream.feed("cd")
    with pytest.raises(peg.Error, match="must be a str, not"):
        stream.feed(chunk)
    stream.feed("ef")
    stream.finish()
    assert stream.message.content == "abcdef"


def test_formats_are_found_in_any_letter_case():
    assert set(REPLIES) <= set(chat_formats.names())
    assert all(chat_formats.get(name.upper()).name == name for name in REPLIES)
    with pytest.raises(peg.Error, match="nearest are qwen3-coder"):
        chat_formats.get("qwen-coder")
