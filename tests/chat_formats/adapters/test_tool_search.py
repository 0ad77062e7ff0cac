"""Tools that are deferred, found by a search, added or removed in the course of a conversation."""

import pytest
from openai.types.responses import Response

import chat_formats
import peg
from chat_formats.adapters import anthropic, responses
from chat_formats.adapters.catalog import by_flat_name
from tests.chat_formats.adapters.test_protocols import QWEN, RESPONSES_EVENT, call, prepared
from tests.support import turns

QUESTION = {"role": "user", "content": "Rain?"}
SEARCH = {"type": "tool_search", "execution": "client", "description": "Finds tools."}
HOSTED_SEARCH = {"type": "tool_search"}
SEARCHING = call("tool_search", '{"query": "rain"}')


def function(name, **fields):
    return {"type": "function", "name": name, "parameters": {}, "strict": False, **fields}


def deferred(name):
    return function(name, defer_loading=True)


def namespace(*tools):
    return {"type": "namespace", "name": "crm", "description": "Customers.", "tools": [*tools]}


def searched(*tools, **fields):
    fields = {"execution": "client", "call_id": "s1"} | fields
    return [
        {"type": "tool_search_call", "arguments": {"query": "rain"}, **fields},
        {"type": "tool_search_output", "tools": [*tools], **fields},
    ]


def read(tools, *items, **fields):
    return responses.read_request({"tools": tools, "input": [QUESTION, *items], **fields}, skip_hosted=True)


def names(request):
    assert request.prepare(chat_formats.from_template(turns.TEMPLATE))  # It would refuse a name given twice.
    return [*by_flat_name(request.tools)]


# Responses


@pytest.mark.parametrize("skip_hosted", [False, True])
def test_a_search_that_the_client_runs_is_a_function(skip_hosted):
    prompt, parser = prepared(responses, {"input": "Rain?", "tools": [SEARCH]}, skip_hosted=skip_hosted)
    assert "Finds tools." in prompt and parser.grammar().accepts(SEARCHING)


@pytest.mark.parametrize(
    "choice",
    [HOSTED_SEARCH, {"type": "allowed_tools", "mode": "required", "tools": [HOSTED_SEARCH]}],
    ids=["named", "allowed"],
)
def test_a_choice_can_name_the_search(choice):
    tools = [SEARCH, function("clock")]
    request = read(tools, tool_choice=choice)
    for parser in (QWEN.parser(tools, choice), QWEN.parser(request.tools, request.tool_choice)):
        assert parser.grammar().accepts(SEARCHING) and not parser.grammar().accepts(call("clock", "{}"))
    assert Response.model_validate(responses.Response("m", request).whole(parser.parse(SEARCHING)))


def test_a_call_to_the_search_is_its_own_item_and_is_read_back():
    request = read([SEARCH])
    parser = QWEN.parser(request.tools)
    events = [*responses.Response("m", request).events(parser.stream(), SEARCHING)]
    _, _, added, done, last = map(RESPONSES_EVENT.validate_python, events)
    whole = Response.model_validate(responses.Response("m", request).whole(parser.parse(SEARCHING)))
    assert (added.item.id, added.item.status, last.response.output) == (
        done.item.id,
        "in_progress",
        [done.item],
    )
    for item in (done.item, whole.output[0]):
        assert (item.type, item.execution, item.arguments) == (
            "tool_search_call",
            "client",
            {"query": "rain"},
        )
    _, turn, result = read([SEARCH], item, searched(function("forecast"), call_id=item.call_id)[1]).messages
    [made] = turn["tool_calls"]
    assert made["function"] == {"name": "tool_search", "arguments": '{"query": "rain"}'}
    assert (result["tool_call_id"], result["content"][0]["text"]) == (made["id"], "Found the tool forecast.")


def test_a_search_that_is_cut_off_is_incomplete():
    *_, last = responses.Response("m", read([SEARCH])).events(QWEN.parser([SEARCH]).stream(), SEARCHING[:-18])
    assert RESPONSES_EVENT.validate_python(last).response.output[0].status == "incomplete"


def test_loaded_tools_follow_the_others_once_each():
    tools = [deferred("a"), namespace(deferred("b"), function("c"), deferred("d")), SEARCH]
    assert names(read(tools)) == ["crm__c", "tool_search"]
    first, second = searched(namespace(deferred("d")), function("e")), searched(function("e"), deferred("a"))
    assert names(read(tools, *first, *second, *first)) == ["crm__c", "tool_search", "crm__d", "e", "a"]
    assert read(tools, *first, *second).tools[:2] == read(tools).tools
    assert read(tools, *first).tools[2] == namespace(deferred("d"))


def test_a_deferred_tool_that_is_chosen_or_was_called_is_offered():
    tools = [deferred("a"), namespace(deferred("b")), SEARCH]
    assert names(read(tools, tool_choice={"type": "function", "name": "b"})) == ["tool_search", "crm__b"]
    allowed = {"type": "allowed_tools", "mode": "auto", "tools": [{"type": "function", "name": "a"}]}
    assert names(read(tools, tool_choice=allowed)) == ["tool_search", "a"]
    called = {"type": "function_call", "call_id": "c", "name": "b", "namespace": "crm", "arguments": "{}"}
    assert names(read(tools, called)) == ["tool_search", "crm__b"]


def test_without_a_search_of_the_clients_nothing_is_deferred():
    assert names(read([deferred("a"), function("b")])) == ["a", "b"]
    history = searched(function("c"), deferred("a"), execution="server", call_id=None)
    request = read([deferred("a"), HOSTED_SEARCH, function("b")], *history)
    assert (names(request), len(request.messages)) == (["a", "b", "c"], 1)
    with pytest.raises(peg.Error, match=r"input\[0\] is a hosted tool's 'tool_search_call'"):
        responses.read_request({"input": history})


def test_an_update_changes_the_tools():
    def update(**tools):
        return {"type": "configuration_update", "tools": tools}

    tools, a = [function("a"), namespace(function("b"), function("c"))], {"type": "function", "name": "a"}
    assert names(read(tools, update(remove=[a], add=[{"definition": function("d")}]))) == [
        "crm__b",
        "crm__c",
        "d",
    ]
    assert names(read(tools, update(remove=[{"type": "namespace", "name": "crm"}, {"type": "clock"}]))) == [
        "a"
    ]
    assert names(read(tools, update(replace=[]))) == []
    assert names(read(tools, update(replace=[]), update(add=[{"reference": a}]))) == ["a"]
    with pytest.raises(peg.Error, match=r"input\[1\].tools.add\[0\] must be an object with a definition"):
        read(tools, update(add=[a]))


# Messages

FIND = {"name": "find", "input_schema": {}}
WAITING = [{"name": name, "input_schema": {}, "defer_loading": True} for name in "ab"]


def used(name, *found):
    references = [{"type": "tool_reference", "tool_name": each} for each in found]
    return [
        {"role": "assistant", "content": [{"type": "tool_use", "id": "t", "name": name, "input": {}}]},
        {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "t", "content": references}]},
    ]


def read_messages(tools, *messages, **fields):
    body = {"tools": tools, "messages": [QUESTION, *messages], **fields}
    return anthropic.read_request(body, skip_hosted=True)


def test_a_reference_in_a_result_is_text_and_loads_its_tool():
    tools = [*WAITING, FIND]
    assert names(read_messages(tools)) == ["find"]
    request = read_messages(tools, *used("find", "b", "unknown"), *used("find", "a", "b"))
    assert names(request) == ["find", "b", "a"]
    assert request.messages[2]["content"][0] == {"type": "text", "text": "Found the tool b."}
    assert names(read_messages(tools, *used("b"))) == ["find", "b"]
    assert names(read_messages(tools, tool_choice={"type": "tool", "name": "a"})) == ["find", "a"]


def test_deferred_tools_that_nothing_could_load_are_offered():
    hosted = {"type": "tool_search_tool_bm25_20251119", "name": "tool_search_tool_bm25"}
    assert names(read_messages([*WAITING, hosted, FIND])) == ["a", "b", "find"]
    assert names(read_messages(WAITING)) == names(read_messages(WAITING, *used("b"))) == ["a", "b"]


def test_a_system_message_adds_and_removes_tools():
    changes = [
        {"type": "tool_addition", "tool": {"type": "tool_reference", "name": "b"}},
        {"type": "tool_addition", "tool": {"type": "tool_definition", "definition": FIND | {"name": "c"}}},
        {"type": "tool_removal", "tool": {"type": "tool_reference", "name": "find"}},
    ]
    request = read_messages([*WAITING, FIND], {"role": "system", "content": changes})
    assert (names(request), len(request.messages)) == (["b", "c"], 1)
