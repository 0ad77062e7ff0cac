"""What a request costs in vLLM and SGLang with our plug-ins, over its cost with the server's own parsers.

    python -m benchmarks.plugins [--grammar] [FORMAT...]

Needs both servers, and the templates in $PEG_TEST_DATA. Above 1 we are slower. A cell has the least and the
greatest ratio over 20 and 120 tools, and over a format that is named or the template's.
"""

import argparse
import gc
import json
import logging
import os
import random
import sys
from functools import partial
from itertools import count, product
from types import SimpleNamespace
from typing import NamedTuple

from sglang.srt.entrypoints.openai import protocol as sglang_protocol
from sglang.srt.function_call.function_call_parser import FunctionCallParser
from sglang.srt.parser.reasoning_parser import ReasoningParser
from transformers import AutoTokenizer
from vllm.entrypoints.openai.chat_completion.protocol import ChatCompletionRequest
from vllm.parser import ParserManager
from vllm.tokenizers.hf import get_cached_tokenizer

import chat_formats
from benchmarks.agent_tools import schema
from benchmarks.parsing_workloads import CODE, PROSE, repeated
from benchmarks.timing import race
from chat_formats.adapters import plugins
from chat_formats.adapters.sglang import hooks
from tests.support import outside
from tests.support.replies import REPLIES, SAID, THOUGHT, TOOLS

TOKENIZER = "HuggingFaceTB/SmolLM2-135M-Instruct"
MESSAGES = [{"role": "user", "content": "Rain?"}]
WARM_UP = 20
ROUNDS = 5
COLUMNS = {  # Whether the reply is long, whether it has a call, and whether the tools are new.
    "short call": (False, True, False),
    "short call, new tools": (False, True, True),
    "short answer": (False, False, False),
    "long call": (True, True, False),
    "long answer": (True, False, False),
}


class Family(NamedTuple):
    template: str
    vllm: tuple[str, str]
    """The server's own parsers, for calls and for reasoning."""
    sglang: tuple[str, str]
    tokens: str
    """The markers that the model's tokenizer has as tokens."""


_QWEN = "<think> </think> <tool_call> </tool_call>"
FAMILIES = {
    "qwen3": Family("qwen3", ("hermes", "qwen3"), ("qwen", "qwen3"), _QWEN),
    "qwen3.5": Family("qwen3.5", ("qwen3_coder", "qwen3"), ("qwen3_coder", "qwen3"), _QWEN),
    "glm-4.5": Family(
        "glm-4.6",
        ("glm45", "glm45"),
        ("glm", "glm45"),
        f"{_QWEN} <arg_key> </arg_key> <arg_value> </arg_value>",
    ),
    "kimi-k2": Family(
        "kimi-k2-thinking",
        ("kimi_k2", "kimi_k2"),
        ("kimi_k2", "kimi_k2"),
        "<think> </think> <|tool_calls_section_begin|> <|tool_calls_section_end|> <|tool_call_begin|>"
        " <|tool_call_argument_begin|> <|tool_call_end|>",
    ),
    "deepseek-v3.1": Family(
        "deepseek-v3.1",
        ("deepseek_v31", "deepseek_v3"),
        ("deepseekv31", "deepseek-v3"),
        "<think> </think> <｜tool▁calls▁begin｜> <｜tool▁calls▁end｜> <｜tool▁call▁begin｜>"
        " <｜tool▁call▁end｜> <｜tool▁sep｜>",
    ),
}


class Reply(NamedTuple):
    text: str
    ids: list[int]
    chunks: list[str]
    city: str | None
    """The first argument of its call, if it has one."""


class Model:
    """A small model's tokenizer, with the markers and the template of a family."""

    def __init__(self, name):
        self.name, self.family, self.format = name, FAMILIES[name], chat_formats.get(name)
        tokenizer = AutoTokenizer.from_pretrained(TOKENIZER)
        tokenizer.add_tokens(self.family.tokens.split())
        path = outside.data_folder() / "templates" / f"{self.family.template}.jinja"
        tokenizer.chat_template = path.read_text("utf-8")
        self.tokenizer = get_cached_tokenizer(tokenizer)
        system = {"role": "system", "content": json.dumps(tools(20))}  # Not every template lists tools.
        self.prompt = tokenizer.encode(chat_formats.from_template(tokenizer).render([system, *MESSAGES]))

    def reply(self, is_long, has_call):
        """A long one has 4 KB of reasoning where the format has any, and 4 KB of code or of answer."""
        text, size = REPLIES[self.name], 4000 if is_long else 60
        city = repeated(CODE, size) if has_call else None
        if has_call:
            text = text.replace('"Oslo"', json.dumps(city)).replace("Oslo", city)
        else:
            text = text.partition(SAID)[0] + repeated(PROSE, size)
        text = text.replace(THOUGHT, repeated(PROSE, size))
        ids = self.tokenizer.encode(text)
        pieces = self.tokenizer.batch_decode([[token] for token in ids])
        assert "".join(pieces) == text
        return Reply(text, ids, pieces, city)


def tools(number):
    """Tools of about 2 KB each, with nested schemas. The word SERIAL is in each schema, and in most names."""
    rng, description = random.Random(0), repeated(PROSE, 900)
    called = TOOLS[0]["function"]["parameters"]
    schemas = {"forecast": called | {"properties": called["properties"] | schema(rng)["properties"]}}
    schemas |= {f"tool_{n}_SERIAL": schema(rng) for n in range(1, number)}
    functions = (
        {"name": name, "description": description, "parameters": each | {"title": "SERIAL"}}
        for name, each in schemas.items()
    )
    return [{"type": "function", "function": function} for function in functions]


class InVllm:
    """The calls that `OnlineRenderer` and `OpenAIServingChat` make for one request."""

    name, request_type = "vLLM", ChatCompletionRequest

    def __init__(self, model, is_ours):
        self.model = model
        self.kind = ParserManager.get_parser(*(("peg", "peg") if is_ours else model.family.vllm), True)

    def parser(self, request):
        return self.kind(self.model.tokenizer, request.tools, chat_template_kwargs={}, model_config=None)

    def set_up(self, request):
        parser = self.parser(request)
        parser.set_prompt_token_ids(self.model.prompt)
        parser.adjust_request(request)
        parser = self.parser(request)
        parser.is_reasoning_end(self.model.prompt)
        return parser

    def whole(self, request, reply):
        parser = self.set_up(request)
        parser.set_prompt_token_ids(self.model.prompt)
        calls = parser.parse(reply.text, request, True, reply.ids)[2]
        parser.count_reasoning_tokens(reply.ids)
        return [call.arguments for call in calls or ()]

    def streamed(self, request, reply):
        """With `continuous_usage_stats`, less the server's copying of the ids."""
        self.set_up(request)
        parser, so_far, sent = self.parser(request), [], []
        for token, chunk in zip(reply.ids, reply.chunks, strict=True):
            so_far.append(token)
            is_last = len(so_far) == len(reply.ids)
            delta = parser.parse_delta(chunk, [token], request, self.model.prompt, finished=is_last)
            parser.count_reasoning_tokens(so_far)
            if delta and delta.tool_calls:
                sent += [call.function.arguments or "" for call in delta.tool_calls]
        return sent


class InSglang:
    """The calls that `OpenAIServingChat` makes for one request."""

    name, request_type = "SGLang", sglang_protocol.ChatCompletionRequest

    def __init__(self, model, is_ours):
        self.model = model
        self.calls, self.reasoning = ("peg", "peg") if is_ours else model.family.sglang
        self.thinks = model.format.usual_start.in_reasoning
        self.server = SimpleNamespace(
            tool_call_parser=self.calls,
            reasoning_parser=self.reasoning,
            tokenizer_manager=model,
            _effective_tools=lambda request: request.tools,
        )

    def process_messages(self, server, request):
        """What our hook wraps, less the rendering of the prompt."""
        first = FunctionCallParser(request.tools, self.calls, self.model.tokenizer)
        constraint = first.get_structure_constraint(request.tool_choice, request.parallel_tool_calls)
        return SimpleNamespace(prompt_ids=self.model.prompt, tool_call_constraint=constraint)

    def set_up(self, request):
        hooks._process_messages(self.process_messages, self.server, request)
        tokenizer = self.model.tokenizer
        thinking = ReasoningParser(self.reasoning, request.stream, self.thinks, request, tokenizer, True)
        return thinking, FunctionCallParser(request.tools, self.calls, tokenizer)

    def whole(self, request, reply):
        thinking, calling = self.set_up(request)
        _, text = thinking.parse_non_stream(reply.text)
        calls = calling.parse_non_stream(text)[1] if calling.has_tool_call(text) else ()
        return [call.parameters for call in calls]

    def streamed(self, request, reply):
        (thinking, calling), sent = self.set_up(request), []
        for left, chunk in enumerate(reply.chunks, 1 - len(reply.chunks)):
            _, text = thinking.parse_stream_chunk(chunk)
            if not left:
                text += thinking.parse_stream_end()[1]
            for _, calls in calling.parse_stream_segments(text, finished=not left):
                if calls:
                    sent += [call.parameters for call in calls]
        return sent


_serials = count(1)


def requests(server, number, are_new, **fields):
    """A function that gives a request as the server reads it from its body."""
    body = json.dumps({"model": "m", "messages": MESSAGES, "tools": tools(number), **fields})
    return lambda: server.request_type(**json.loads(body.replace("SERIAL", str(are_new and next(_serials)))))


def seconds(server, model, way, reply, request, warm_up):
    """Our time and that of the server's own parsers, with the method of this name."""
    ours, theirs = (partial(getattr(server(model, is_ours), way), reply=reply) for is_ours in (True, False))
    for _ in range(warm_up):
        assert json.loads("".join(ours(request())) or "{}").get("city") == reply.city
    if request().tool_choice == "auto":  # Some parsers expect a forced call in another syntax.
        assert bool(theirs(request())) == bool(reply.city)
    return race({"ours": (request, ours), "theirs": (request, theirs)}, ROUNDS, most_repeats=8).values()


def ratios(server, model, way, reply, are_new, **fields):
    """The least and the greatest, over the format's source and the number of tools. Times go to stderr."""
    found = []
    for name, number in product((model.name, ""), (20, 120)):
        os.environ["PEG_FORMAT"] = name
        request = requests(server, number, are_new, stream=way == "streamed", **fields)
        is_warm = number > 20 or are_new
        ours, theirs = seconds(server, model, way, reply, request, 1 if is_warm else WARM_UP)
        found.append(ours / theirs)
        tools = f"{number} {'new' if are_new else 'known'} tools"
        case = f"{server.name}, {way}, {name or 'template'}, {len(reply.ids)} tokens, {tools}"
        print(f"{case:70}{ours * 1e6:10.0f}{theirs * 1e6:10.0f} µs", file=sys.stderr)
    return " to ".join(dict.fromkeys(f"{ratio:.1f}" for ratio in (min(found), max(found))))


def main():
    cli = argparse.ArgumentParser(description=__doc__)
    cli.add_argument("formats", nargs="*", default=[*FAMILIES])
    cli.add_argument("--grammar", action="store_true", help="time only a forced call, which takes a grammar")
    args = cli.parse_args()
    plugins.register_with_vllm()
    plugins.register_with_sglang()
    logging.disable(logging.WARNING)
    models = [*map(Model, args.formats)]
    gc.freeze()  # As a server does once it has started.
    fields = {"tool_choice": "required"} if args.grammar else {}
    columns = [*COLUMNS][:2] if args.grammar else COLUMNS
    print(f"| | {' | '.join(columns)} |\n{'|---' * (len(columns) + 1)}|")
    ways = ["whole"] if args.grammar else ["whole", "streamed"]
    for server, way, model in product((InVllm, InSglang), ways, models):
        cells = [
            ratios(server, model, way, model.reply(is_long, has_call), are_new, **fields)
            for is_long, has_call, are_new in map(COLUMNS.get, columns)
        ]
        print(f"| {server.name}, {way}, `{model.name}` | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
