"""vLLM's real HTTP layer with our parsers. It needs no GPU and no weights, and is given scripted tokens."""

import contextlib
import json
import os
import socket
import subprocess
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import httpx
import pytest
import xgrammar
from transformers import AutoTokenizer
from vllm.entrypoints.openai.chat_completion.protocol import ChatCompletionRequest, ChatCompletionToolsParam
from vllm.entrypoints.openai.responses.protocol import ResponsesRequest
from vllm.parser.abstract_parser import DelegatingParser

import chat_formats
import peg
from chat_formats.adapters.vllm import PegReasoningParser, PegToolParser
from tests.full import watched
from tests.support import outside, real_model
from tests.support.replies import ARGUMENTS, REPLIES, SAID, THOUGHT, TOOLS

MARKERS = ["<think>", "</think>", "<tool_call>", "</tool_call>"]
REPLY = REPLIES["qwen3.5"]
REQUEST = {"model": "m", "messages": [{"role": "user", "content": "Rain?"}]}
SEARCH = {"type": "tool_search", "execution": "client", "parameters": TOOLS[0]["function"]["parameters"]}
BOTH = ["--enable-auto-tool-choice", "--tool-call-parser", "peg", "--reasoning-parser", "peg"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """A model whose markers are special tokens, and whose prompt opens reasoning."""
    path, tokenizer = tmp_path_factory.mktemp("model"), AutoTokenizer.from_pretrained(real_model.folder())
    tokenizer.add_special_tokens({"additional_special_tokens": MARKERS})
    tokenizer.chat_template = (outside.data_folder() / "templates" / "qwen3.5.jinja").read_text("utf-8")
    tokenizer.save_pretrained(path)
    (path / "config.json").write_text(
        json.dumps(real_model.read_json("config.json") | {"vocab_size": len(tokenizer)})
    )
    return path


class Server:
    def __init__(self, client, folder):
        self.client, self.tokenizer = client, AutoTokenizer.from_pretrained(folder)
        self.compiler = xgrammar.GrammarCompiler(xgrammar.TokenizerInfo.from_huggingface(self.tokenizer))

    def post(self, path, body):
        response = self.client.post(f"/v1/chat/completions/{path}", json=body)
        assert response.is_success, response.text
        return response.json()

    def allows(self, reply, **fields):
        """Whether the grammar that the engine is given takes the reply's tokens, or `None` without one."""
        rendered = self.post("render", REQUEST | fields)
        if not (constraint := rendered["sampling_params"].get("structured_outputs")):
            return None
        assert rendered["reasoning_ended"] and not rendered["sampling_params"]["skip_special_tokens"]
        matcher = xgrammar.GrammarMatcher(self.compiler.compile_structural_tag(constraint["structural_tag"]))
        return all(map(matcher.accept_token, [*self.tokenizer.encode(reply), self.tokenizer.eos_token_id]))

    def read(self, reply, streams, **fields):
        """The reasoning, the content, and the calls."""
        request, tokens = REQUEST | fields, self.tokenizer.encode(reply)
        given = {"chat_request": request, "prompt_token_ids": self.post("render", request)["token_ids"]}

        def output(ids, is_last):
            return {
                "request_id": "r",
                "choices": [{"index": 0, "token_ids": ids, "finish_reason": "stop" if is_last else None}],
            }

        if streams:
            deltas, state = [], None
            for start in range(0, len(tokens), 3):
                chunk = output(tokens[start : start + 3], start + 3 >= len(tokens))
                step = self.post(
                    "derender", given | {"stream": True, "generate_chunk": chunk, "stream_state": state}
                )
                deltas, state = (
                    deltas + [choice["delta"] for choice in step["chunk"]["choices"]],
                    step["stream_state"],
                )
        else:
            deltas = [
                self.post("derender", given | {"generate_response": output(tokens, True)})["choices"][0][
                    "message"
                ]
            ]
        calls = [call["function"] for delta in deltas for call in delta.get("tool_calls") or ()]
        texts = [(deltas, "reasoning"), (deltas, "content"), (calls, "name"), (calls, "arguments")]
        return tuple("".join(each.get(key) or "" for each in some) for some, key in texts)


@contextlib.contextmanager
def serving(folder, flags, **variables):
    with socket.create_server(("127.0.0.1", 0)) as unused:
        port = unused.getsockname()[1]
    command = [Path(sys.executable).with_name("vllm"), "launch", "render", folder, "--served-model-name", "m"]
    command += ["--host", "127.0.0.1", "--port", str(port), *flags]
    variables |= {"VLLM_TARGET_DEVICE": "cpu", "CUDA_VISIBLE_DEVICES": "", "VLLM_NO_USAGE_STATS": "1"}
    client = httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False, timeout=120)
    with subprocess.Popen(command, env=os.environ | variables) as process, client:
        try:
            while not is_up(client):
                assert process.poll() is None, "vLLM did not start"
                time.sleep(0.5)
            yield Server(client, folder)
        finally:
            process.kill()


def is_up(client):
    with contextlib.suppress(httpx.TransportError):
        return client.get("/health").is_success


@pytest.fixture(scope="module")
def server(folder):
    with serving(folder, BOTH) as running:
        yield running


WHOLE_AND_STREAMED = pytest.mark.parametrize("streams", [False, True])


@WHOLE_AND_STREAMED
@pytest.mark.parametrize(
    "choice", ["auto", "required", {"type": "function", "function": {"name": "forecast"}}]
)
def test_a_reply_is_read(server, choice, streams):
    assert server.read(REPLY, streams, tools=TOOLS, tool_choice=choice) == (
        THOUGHT,
        SAID,
        "forecast",
        ARGUMENTS,
    )


@WHOLE_AND_STREAMED
def test_the_prompt_says_where_the_reply_begins(server, streams):
    assert server.read("Hm.\n</think>\n\nYes <", streams) == ("Hm.", "Yes <", "", "")
    assert server.read("Yes.", streams, chat_template_kwargs={"enable_thinking": False}) == (
        "",
        "Yes.",
        "",
        "",
    )


@WHOLE_AND_STREAMED
def test_a_slip_is_mended(server, streams):
    assert server.read(REPLY.replace("forecast", "Forecast"), streams, tools=TOOLS)[2] == "forecast"


def test_a_broken_call_stays_in_the_content(server):
    assert server.read(REPLY[: REPLY.index("Oslo") + 2], False, tools=TOOLS)[1].endswith(
        "<parameter=city>\nOs"
    )


def test_a_choice_or_a_strict_tool_gets_the_grammar_from_the_first_token(server):
    strict = [{**TOOLS[0], "function": TOOLS[0]["function"] | {"strict": True}}]
    assert server.allows(REPLY, tools=TOOLS) is None
    assert server.allows(REPLY, tools=strict) and not server.allows(REPLY.replace("3", "x"), tools=strict)
    assert server.allows(REPLY.replace(SAID, ""), tools=TOOLS, tool_choice="required")
    assert not server.allows("Hm.</think>No.", tools=TOOLS, tool_choice="required")


@pytest.mark.parametrize(
    "fields",
    [
        {
            "response_format": {
                "type": "json_schema",
                "json_schema": {"name": "n", "schema": {"type": "integer"}},
            }
        },
        {"structured_outputs": {"regex": "[0-9]+"}},
        {"structured_outputs": {"choice": ["12", "13"]}},
    ],
)
def test_the_model_thinks_before_a_constrained_answer(server, fields):
    assert server.allows("Hm.\n</think>\n\n12", **fields) and not server.allows("Hm.</think>x", **fields)
    assert server.read("Hm.\n</think>\n\n12", False, **fields)[:2] == ("Hm.", "12")


def test_a_request_that_cannot_be_served_is_refused(server):
    response = server.client.post("/v1/chat/completions/render", json=REQUEST | {"tools": TOOLS[:1] * 2})
    assert response.status_code == 400 and "two tools are named" in response.text


def test_beside_another_reasoning_parser_with_a_named_format_and_no_mending(folder):
    with serving(folder, [*BOTH[:-1], "deepseek_r1"], PEG_FORMAT="qwen3-coder", PEG_MEND="0") as server:
        for streams in (False, True):
            reply = REPLY.replace("forecast", "Forecast")
            assert server.read(reply, streams, tools=TOOLS)[2:] == ("Forecast", ARGUMENTS)


def test_the_reasoning_parser_alone(folder):
    with serving(folder, BOTH[-2:]) as server:
        assert {server.read("Hm.\n</think>\n\nYes.", streams) for streams in (False, True)} == {
            ("Hm.", "Yes.", "", "")
        }


class Joined(DelegatingParser):
    """As the server joins them. Without a model it has no endpoint for the Responses API."""

    reasoning_parser_cls, tool_parser_cls = PegReasoningParser, PegToolParser


@pytest.fixture(scope="module")
def tokenizer(folder):
    return AutoTokenizer.from_pretrained(folder)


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


@pytest.mark.parametrize(("turn", "most_read"), [("<think>\n", 16), ("<think>\n" + "So, " * 100, 5000)])
def test_only_the_last_turn_of_a_prompt_is_read(tokenizer, turn, most_read):
    parser = Joined(tokenizer)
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
