"""Each parser behind one interface, driven as its own server drives it.

`open` makes the parser for one reply. `whole` and `streamed` run it, and give a function that collects
`(reasoning, [(name, arguments)])`, so that collecting is not timed.
"""

import json
import re
import signal
from contextlib import contextmanager

import chat_formats

MARKERS = ["<think>", "</think>", "<tool_call>", "</tool_call>", "<|im_start|>", "<|im_end|>"]
GIVE_UP_SECONDS = 5


class TooSlow(BaseException):
    """Not an `Exception`, which a peer would swallow."""


@contextmanager
def time_limit():
    def give_up(*_):
        raise TooSlow(f"over {GIVE_UP_SECONDS} s")

    signal.signal(signal.SIGALRM, give_up)
    signal.setitimer(signal.ITIMER_REAL, GIVE_UP_SECONDS)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)


class Ours:
    name = "peg-gbnf"

    def __init__(self, workload, tools, mend=False):
        self.format = chat_formats.get("qwen3" if workload.syntax == "json" else "qwen3.5")
        self.prompt, self.tools, self.mend = workload.prompt, tools, mend

    def open(self):
        return self.format.parser(tools=self.tools, prompt=self.prompt, mend=self.mend)

    def whole(self, parser, text):
        message = parser.parse(text)
        return lambda: (message.reasoning, [(c.name, json.loads(c.arguments)) for c in message.tool_calls])

    def streamed(self, parser, chunks):
        stream = parser.stream()
        for chunk in chunks:
            stream.feed(chunk)
        stream.finish()
        message = stream.message
        return lambda: (message.reasoning, [(c.name, json.loads(c.arguments)) for c in message.tool_calls])


class Transformers:
    name = "transformers"

    def __init__(self, workload, tools):
        from transformers.utils.chat_parsing import ResponseParser
        from trl.chat_template_utils import qwen3_5_template, qwen3_template

        template = qwen3_template if workload.syntax == "json" else qwen3_5_template
        self.open = lambda: ResponseParser(template, prefix=workload.prompt, tools=tools)

    def whole(self, parser, text):
        return self.streamed(parser, [text])

    def streamed(self, parser, chunks):
        for chunk in chunks:
            parser.feed(chunk)
        message, _ = parser.finalize()
        calls = (call["function"] for call in message["tool_calls"])
        return lambda: (message["reasoning_content"], [(call["name"], call["arguments"]) for call in calls])


class SGLang:
    name = "SGLang"

    def __init__(self, workload, tools):
        from sglang.srt.entrypoints.openai.protocol import Tool
        from sglang.srt.function_call.function_call_parser import FunctionCallParser
        from sglang.srt.parser.reasoning_parser import ReasoningParser

        tools = [Tool(**tool) for tool in tools]
        tagged = workload.syntax == "tags"
        self.open = lambda: (
            ReasoningParser("qwen3", force_reasoning=tagged),
            FunctionCallParser(tools, "qwen3_coder" if tagged else "qwen"),
        )

    def whole(self, parser, text):
        reasoning, rest = parser[0].parse_non_stream(text)
        _, calls = parser[1].parse_non_stream(rest)
        return lambda: (reasoning, [(call.name, json.loads(call.parameters)) for call in calls])

    def streamed(self, parser, chunks):
        thinker, caller = parser
        thoughts, items = [], []
        for chunk in chunks:
            reasoning, rest = thinker.parse_stream_chunk(chunk)
            if reasoning:
                thoughts.append(reasoning)
            if rest:
                items += caller.parse_stream_chunk(rest)[1]
        items += caller.parse_stream_end()[1]

        def collect():
            sent = "".join(item.parameters or "" for item in items)
            # Its server sends the rest of the last call itself.
            arguments = (
                json.loads(sent) if _is_json(sent) else caller.detector.prev_tool_call_arr[0]["arguments"]
            )
            return "".join(thoughts), [(items[0].name, arguments)]

        return collect


def _is_json(text):
    try:
        json.loads(text)
    except ValueError:
        return False
    return True


class Tokenizer:
    """As much of one as vLLM's parsers ask for."""

    def __init__(self, markers):
        self.all_special_tokens = [*markers]
        self.all_special_ids = tuple(range(1, len(markers) + 1))

    def get_vocab(self):
        return dict(zip(self.all_special_tokens, self.all_special_ids, strict=True))

    def convert_tokens_to_ids(self, token):
        return self.get_vocab().get(token)

    def decode(self, ids, **_):
        return "".join(self.all_special_tokens[token - 1] if token else "" for token in ids)


class VLLM:
    name = "vLLM"

    def __init__(self, workload, tools):
        from vllm.entrypoints.openai.chat_completion.protocol import ChatCompletionRequest
        from vllm.parser import ParserManager

        calls = "hermes" if workload.syntax == "json" else "qwen3_coder"
        kind, tokenizer = ParserManager.get_parser(calls, "qwen3", enable_auto_tools=True), Tokenizer(MARKERS)
        self.request = ChatCompletionRequest(messages=[], model="m", tools=tools, tool_choice="auto")
        self.ids = {marker: [token] for marker, token in tokenizer.get_vocab().items()}
        self.prompt_ids = [self.ids.get(piece, [0])[0] for piece in split_at_markers(workload.prompt)]
        self.open = lambda: kind(tokenizer, self.request.tools)

    def whole(self, parser, text):
        reasoning, _, calls = parser.parse(text, self.request, enable_auto_tools=True)
        return lambda: (reasoning, [(call.name, json.loads(call.arguments)) for call in calls])

    def streamed(self, parser, chunks):
        ordinary, last = [0], len(chunks) - 1
        deltas = [
            parser.parse_delta(
                chunk, self.ids.get(chunk, ordinary), self.request, self.prompt_ids, finished=at == last
            )
            for at, chunk in enumerate(chunks)
        ]

        def collect():
            sent = [delta for delta in deltas if delta]
            parts = [call.function for delta in sent for call in delta.tool_calls or []]
            arguments = json.loads("".join(part.arguments or "" for part in parts))
            return "".join(delta.reasoning or "" for delta in sent), [(parts[0].name, arguments)]

        return collect


def split_at_markers(text):
    return [piece for piece in re.split(f"({'|'.join(map(re.escape, MARKERS))})", text) if piece]


PEERS = [Transformers, SGLang, VLLM]
