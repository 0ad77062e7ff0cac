"""The plug-in behind vLLM's HTTP layer. `vllm_http` starts that, with an engine that plays a script."""

import pytest

from tests.full.clients import WHOLE_AND_STREAMED, chat_completions, responses
from tests.full.models import CALL, CUT_CALL, REPLY, template
from tests.support import outside
from tests.support.replies import ARGUMENTS, REPLIES, SAID, THOUGHT, TOOLS

vllm_http = outside.module("vllm_http")


def serving(name, reasoning, calls, *flags, **variables):
    """A server for the template of this name, with these two parsers."""
    flags += ("--enable-auto-tool-choice", "--tool-call-parser", calls) if calls else ()
    return vllm_http.serving(["--reasoning-parser", reasoning, *flags], template(name), **variables)


@pytest.fixture(scope="module")
def server():
    with serving("qwen3.5", "peg", "peg", "--tool-strict-level", "function") as running:
        yield running


def allows(server, reply, ask=chat_completions, **fields):
    """Whether the request's grammar takes the reply, from its first token."""
    server.script(reply)
    ask(server, False, **fields)
    return server.seen["allowed"] and server.seen["reasoning_ended"]


@pytest.mark.parametrize("ask", [chat_completions, responses])
def test_the_servers_strict_level_holds_calls_to_their_schemas(server, ask):
    assert allows(server, REPLY, ask, tools=TOOLS) and allows(server, "Hm.</think>No.", ask, tools=TOOLS)
    assert not allows(server, REPLY.replace("3", "x"), ask, tools=TOOLS)


INTEGER = {"type": "json_schema", "json_schema": {"name": "n", "schema": {"type": "integer"}}}


@pytest.mark.parametrize(
    "fields",
    [
        {"response_format": INTEGER},
        {"structured_outputs": {"regex": "[0-9]+"}},
        {"structured_outputs": {"choice": ["12", "13"]}},
    ],
)
def test_the_model_thinks_before_a_constrained_answer(server, fields):
    assert not allows(server, "Hm.</think>x", **fields) and allows(server, "Hm.\n</think>\n\n12", **fields)
    assert chat_completions(server, False, **fields)[:2] == ("Hm.", "12")


@WHOLE_AND_STREAMED
def test_a_call_that_a_stop_string_cuts_off_is_text(server, streams):
    server.script(REPLY.replace(SAID, ""))
    assert chat_completions(server, streams, TOOLS, stop=["lo\n"]) == (THOUGHT, CUT_CALL, [], False)


@WHOLE_AND_STREAMED
@pytest.mark.parametrize("choice", ["auto", "required"])
def test_a_search_for_tools_that_the_client_runs_is_a_call(server, choice, streams):
    search = {"type": "tool_search", "execution": "client", "parameters": TOOLS[0]["function"]["parameters"]}
    server.script(REPLY.replace(SAID, "").replace("forecast", "tool_search"))
    [(kind, _)] = responses(server, streams, [search], tool_choice=choice).calls
    assert kind == "tool_search_call" and server.seen["allowed"]


def test_beside_another_reasoning_parser_with_a_named_format_and_no_mending():
    with serving("qwen3.5", "deepseek_r1", "peg", PEG_FORMAT="qwen3-coder", PEG_MEND="0") as server:
        server.script(REPLY.replace("forecast", "Forecast"))
        for streams in (False, True):
            assert chat_completions(server, streams, TOOLS).calls == [("Forecast", ARGUMENTS)]


@pytest.mark.parametrize(("name", "tool_parser"), [("qwen3", "hermes"), ("qwen3.5", "qwen3_coder")])
def test_beside_another_tool_parser(name, tool_parser):
    with serving(name, "peg", tool_parser) as server:
        for step, streams in [(1, False), (1, True), (5, True)]:
            server.script(REPLIES[name], step=step)
            answer = chat_completions(server, streams, TOOLS)
            assert (answer.reasoning, answer.content.strip(), answer.calls) == (THOUGHT, SAID, [CALL])
            server.script(REPLIES[name].replace(SAID, ""), step=step)
            assert chat_completions(server, streams, TOOLS, tool_choice="required").calls == [CALL]
            server.script("Yes.", step=step)
            off = {"enable_thinking": False}
            assert chat_completions(server, streams, TOOLS, chat_template_kwargs=off)[:2] == ("", "Yes.")
        reply, json = REPLIES[name].partition(SAID)[0] + '{"a": 1}', {"type": "json_object"}
        for ask, fields in [
            (chat_completions, {"response_format": json}),
            (responses, {"text": {"format": json}}),
        ]:
            for tools in ((), TOOLS):
                server.script(reply)
                assert ask(server, False, tools, **fields)[:2] == (THOUGHT, '{"a": 1}')
                assert name == "qwen3.5" or server.seen["allowed"]  # There the engine waits for the closer.


def test_the_reasoning_parser_alone():
    with serving("qwen3.5", "peg", None) as server:
        server.script("Hm.\n</think>\n\nYes.")
        for streams in (False, True):
            assert chat_completions(server, streams) == ("Hm.", "Yes.", [], False)
