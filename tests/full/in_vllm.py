"""vLLM's own parser classes and its detokenizer, with our parsers from the package's entry point."""

from importlib.metadata import entry_points
from types import SimpleNamespace

import pytest
from transformers import AutoTokenizer
from vllm.entrypoints.openai.chat_completion.protocol import ChatCompletionRequest, ChatCompletionToolsParam
from vllm.entrypoints.openai.responses.protocol import ResponsesRequest
from vllm.parser import ParserManager
from vllm.v1.engine import EngineCoreRequest
from vllm.v1.engine.detokenizer import IncrementalDetokenizer

import chat_formats
import peg
from chat_formats.adapters.vllm import PegReasoningParser, PegToolParser
from tests.full import watched
from tests.full.clients import QUESTION
from tests.full.models import CUT_CALL, QWEN_MARKERS, REPLY, PythonTokenizer, template
from tests.support import real_model
from tests.support.replies import ARGUMENTS, REPLIES, SAID, THOUGHT, TOOLS

REQUEST = {"model": "m", "messages": [QUESTION]}
SEARCH = {"type": "tool_search", "execution": "client", "parameters": TOOLS[0]["function"]["parameters"]}

entry_points(group="vllm.general_plugins")["peg"].load()()
Joined = ParserManager.get_parser("peg", "peg", True)


@pytest.fixture(scope="module")
def tokenizer():
    tokenizer = AutoTokenizer.from_pretrained(real_model.folder(), chat_template=template("qwen3.5"))
    tokenizer.add_special_tokens({"additional_special_tokens": QWEN_MARKERS})
    return tokenizer


def adjusted(tokenizer, **fields):
    request = ResponsesRequest(**{"input": "Rain?"} | fields)
    return Joined(tokenizer, request.tools).adjust_request(request)


@pytest.mark.parametrize("mode", ["auto", "required"])
def test_responses_with_allowed_tools_have_their_call(tokenizer, mode):
    tools = [{"type": "function", **tool["function"]} for tool in TOOLS]
    choice = {"type": "allowed_tools", "mode": mode, "tools": [tools[0], {"type": "web_search"}]}
    request = adjusted(tokenizer, tools=tools, tool_choice=choice)
    reasoning, content, [call] = Joined(tokenizer, request.tools).parse(REPLY, request, True)
    assert (reasoning, content, call.name) == (THOUGHT, SAID, "forecast")
    assert request.extract_structured_outputs().structural_tag


def test_responses_keep_the_text_that_they_echo(tokenizer):
    request = adjusted(tokenizer, text={"format": {"type": "json_object"}})
    assert request.text.format.type == "json_object" and request.extract_structured_outputs().structural_tag


def test_a_rule_for_whitespace_is_left_to_the_server(tokenizer):
    request = adjusted(tokenizer, structured_outputs={"json_object": True, "disable_any_whitespace": True})
    assert request.extract_structured_outputs().disable_any_whitespace


def test_reasoning_has_markers_for_a_budget_and_is_counted(tokenizer):
    parser = Joined(tokenizer)
    markers = parser.reasoning_parser.reasoning_start_str, parser.reasoning_parser.reasoning_end_str
    assert markers == ("<think>", "</think>")
    assert parser.count_reasoning_tokens(tokenizer.encode(REPLY)) == len(tokenizer.encode(THOUGHT))
    parser.set_prompt_token_ids(tokenizer.encode("<|im_start|>assistant\n<think>\n\n</think>\n\n"))
    assert parser.count_reasoning_tokens(tokenizer.encode("Yes.")) == 0


def counts_at_each_step(parser, request, tokens, step):
    """As under `continuous_usage_stats`."""
    for start in range(0, len(tokens), step):
        some, is_last = tokens[start : start + step], start + step >= len(tokens)
        text = "".join(piece for _, piece in some)
        parser.parse_delta(text, [token for token, _ in some], request, [], finished=is_last)
        yield parser.count_reasoning_tokens([token for token, _ in tokens[: start + step]])


@pytest.mark.parametrize("step", [1, 3])
@pytest.mark.parametrize("tool_parser", [PegToolParser, None])
def test_reasoning_is_counted_at_each_step_without_reading_it_again(tokenizer, tool_parser, step):
    kind = type("Joined", (Joined,), {"tool_parser_cls": tool_parser})
    thought = "If a < b,\n\nthen yes. " * 50 + "Done."
    request, reply = ChatCompletionRequest(**REQUEST, tools=TOOLS), REPLY.replace(THOUGHT, thought)
    ids, expected = tokenizer.encode(reply), len(tokenizer.encode(thought))
    tokens, streamed, whole = (
        [(each, tokenizer.decode(each)) for each in ids],
        kind(tokenizer),
        kind(tokenizer),
    )
    with watched(type(tokenizer), "decode") as decode, watched(type(tokenizer), "encode") as encode:
        counts = [*counts_at_each_step(streamed, request, tokens, step)]
        whole.parse(reply, request, True)
        assert counts[-1] == whole.count_reasoning_tokens(ids) == expected
    assert (decode.call_count, encode.call_count) == (0, 2)
    assert all(abs(count - min(step * n, expected)) <= 3 for n, count in enumerate(counts, 1))


@pytest.mark.parametrize(("words", "most_read"), [(0, 16), (10, 80), (100, 5000)])
def test_only_the_last_turn_of_a_prompt_is_read(tokenizer, words, most_read):
    parser, turn = Joined(tokenizer), "<think>\n" + "So, " * words
    parser.set_prompt_token_ids(tokenizer.encode("Rain? " * 5000 + "<|im_start|>assistant\n" + turn))
    with watched(type(tokenizer), "decode") as decode:
        assert parser.parse("Hm.</think>Yes.", ChatCompletionRequest(**REQUEST))[:2] == ("Hm.", "Yes.")
    assert sum(len(call.args[1]) for call in decode.call_args_list) <= most_read


@pytest.mark.parametrize("choice", ["auto", "required"])
def test_a_request_dumps_no_tool_and_looks_up_no_template(tokenizer, choice):
    def served():
        request = ChatCompletionRequest(**REQUEST, tools=TOOLS, tool_choice=choice)
        Joined(tokenizer, request.tools).adjust_request(request)
        return Joined(tokenizer, request.tools).parse(REPLY, request, True)[2][0].arguments

    served()
    with (
        watched(ChatCompletionToolsParam, "model_dump") as dump,
        watched(chat_formats, "from_template") as look_up,
        watched(peg.Arena, "emit") as emit,
    ):
        assert served() == ARGUMENTS
    assert not (dump.called or look_up.called or emit.called)


def test_responses_with_a_hosted_tool_have_their_call(tokenizer):
    functions = [{"type": "function", **tool["function"]} for tool in TOOLS]
    for tools in (functions, [*functions, {"type": "web_search"}]):
        request = adjusted(tokenizer, tools=tools)
        [call] = Joined(tokenizer, request.tools).parse(REPLY, request, True)[2]
        assert call.arguments == ARGUMENTS and not request.extract_structured_outputs()


@pytest.mark.parametrize(
    ("fields", "has_grammar"),
    [
        ({}, False),
        ({"tool_choice": "required"}, True),
        ({"parallel_tool_calls": False}, True),
        (
            {
                "tool_choice": {
                    "type": "allowed_tools",
                    "mode": "required",
                    "tools": [{"type": "tool_search"}],
                }
            },
            True,
        ),
        ({"tools": [SEARCH, {"type": "function", "name": "clock", "parameters": {}, "strict": True}]}, True),
    ],
)
def test_a_search_for_tools_that_the_client_runs_is_a_call(tokenizer, fields, has_grammar):
    request, reply = (
        adjusted(tokenizer, **{"tools": [SEARCH]} | fields),
        REPLY.replace("forecast", "tool_search"),
    )
    [call] = Joined(tokenizer, request.tools).parse(reply, request, True)[2]
    assert (call.name, call.arguments) == ("tool_search", ARGUMENTS)
    constraint = request.extract_structured_outputs()
    assert bool(constraint) == has_grammar and (not constraint or "tool_search" in constraint.structural_tag)


def test_a_tool_that_a_search_has_loaded_can_be_called(tokenizer):
    found = [{"type": "function", **TOOLS[0]["function"]}]
    items = [
        {"type": "tool_search_call", "execution": "client", "call_id": "s", "arguments": {}},
        {"type": "tool_search_output", "execution": "client", "call_id": "s", "tools": found},
    ]
    request = adjusted(tokenizer, tools=[SEARCH], input=[*REQUEST["messages"], *items])
    [call] = Joined(tokenizer, request.tools).parse(REPLY, request, True)[2]
    assert (call.name, call.arguments) == ("forecast", ARGUMENTS)


def test_a_draft_in_reasoning_that_was_cut_off_is_not_run(monkeypatch):
    """The server does not tell a parser that the reply was cut off."""
    monkeypatch.setenv("PEG_FORMAT", "qwen3")
    tokenizer, request = SimpleNamespace(get_vocab=dict), ChatCompletionRequest(**REQUEST, tools=TOOLS)
    reply = f"<think>I could write {REPLIES['hermes']} but no, that would"
    _, rest = PegReasoningParser(tokenizer).extract_reasoning(reply, request)
    assert not PegToolParser(tokenizer).extract_tool_calls(rest, request).tool_calls


@pytest.mark.parametrize(
    ("name", "markers"), [("qwen3.5", QWEN_MARKERS), ("kimi-k3", ["<|open|>", "<|close|>", "<|sep|>"])]
)
@pytest.mark.parametrize("request_type", [ChatCompletionRequest, ResponsesRequest])
def test_a_tokenizer_in_python_puts_no_spaces_around_markers(name, markers, request_type):
    tokenizer = PythonTokenizer(name, markers)
    fields = REQUEST if request_type is ChatCompletionRequest else {"input": "Rain?"}
    options = Joined(tokenizer).adjust_request(request_type(**fields)).to_sampling_params(999, {})
    request = EngineCoreRequest("r", tokenizer.encode("Rain?"), None, options, None, 0.0, None, None, None)
    detokenizer = IncrementalDetokenizer.from_new_request(tokenizer, request)
    detokenizer.update(tokenizer.encode(REPLIES[name]), stop_terminated=False)
    assert detokenizer.get_next_output_text(finished=True, delta=False) == REPLIES[name]


@pytest.mark.parametrize(
    ("level", "choice", "enforces", "has_grammar"),
    [
        ("auto", "auto", "1", False),
        ("function", "auto", "1", True),
        ("parameter", "auto", "1", True),
        ("parameter", "none", "1", False),
        ("parameter", "auto", "0", False),
        ("auto", "required", "0", True),
    ],
)
def test_the_operator_says_which_calls_get_a_grammar(
    tokenizer, level, choice, enforces, has_grammar, monkeypatch
):
    monkeypatch.setenv("VLLM_ENFORCE_STRICT_TOOL_CALLING", enforces)
    kind = ParserManager.get_parser("peg", "peg", True, tool_strict_level=level)
    for request in (
        ChatCompletionRequest(**REQUEST, tools=TOOLS, tool_choice=choice),
        ResponsesRequest(input="Rain?", tools=[SEARCH], tool_choice=choice),
    ):
        request = kind(tokenizer, request.tools).adjust_request(request)
        assert bool(request.extract_structured_outputs()) == has_grammar


def sent_arguments(tokenizer, reply):
    """The pieces of arguments in a stream of one token a step."""
    request, ids = ChatCompletionRequest(**REQUEST, tools=TOOLS), tokenizer.encode(reply)
    parser = Joined(tokenizer, request.tools)
    deltas = [
        parser.parse_delta(tokenizer.decode(token), [token], request, [], finished=count == len(ids))
        for count, token in enumerate(ids, 1)
    ]
    return [call.function.arguments for delta in deltas if delta for call in delta.tool_calls]


def test_arguments_stream_only_if_the_operator_asks(tokenizer, monkeypatch):
    assert sent_arguments(tokenizer, REPLY) == [ARGUMENTS]
    monkeypatch.setenv("PEG_STREAM_ARGUMENTS", "1")
    assert "".join(sent_arguments(tokenizer, REPLY)) == ARGUMENTS
    assert "".join(sent_arguments(tokenizer, f"Hm.</think>{CUT_CALL}")) == '{"city": "Os'


@pytest.mark.parametrize(
    ("turn", "waits"), [("<think>\n", True), ("<think>\n\n</think>\n\n", False), ("", False)]
)
def test_another_parsers_grammar_waits_only_for_reasoning_that_the_prompt_opens(tokenizer, turn, waits):
    """The engine makes a reasoning parser of its own, and asks it after each step."""
    parser = PegReasoningParser(tokenizer)
    assert parser.is_reasoning_end(tokenizer.encode(f"<|im_start|>assistant\n{turn}")) != waits
    ids = tokenizer.encode("Hm.</think>Yes.")
    ends = [token for n, token in enumerate(ids, 1) if parser.is_reasoning_end_streaming(ids[:n], [token])]
    assert ends == tokenizer.encode("</think>")
