"""The vocabulary, grammars and replies that `benchmarks.masks` runs."""

import base64
import inspect
import json
import textwrap
from importlib.metadata import distribution

import tiktoken

import chat_formats
import peg

END = 2
SPECIAL = 1000
_MARKERS = ["<unk>", "<s>", "</s>", "<think>", "</think>", "<tool_call>", "</tool_call>"]

_LINES = r"""root ::= line+
line ::= indent ([a-zA-Z] [^\r\n]*)? "\n"
indent ::= sp*
sp ::= " " | " " | " " | "\t"
"""
_SEGMENTS = """root ::= segment+
segment ::= up o o o o o o o o o o o o o o o o o
up ::= [A-Z]
o ::= "" | [a-z]
"""
_STRING, _INTEGER = {"type": "string"}, {"type": "integer"}


def tekken() -> tuple[peg.Vocabulary, tiktoken.Encoding]:
    """Mistral's 131,072 tokens, with Qwen's markers among the special ones."""
    path = distribution("mistral-common").locate_file("mistral_common/data/tekken_240911.json")
    data = json.loads(path.read_text())
    special = [*_MARKERS, *(f"<special_{n}>" for n in range(len(_MARKERS), SPECIAL))]
    ordinary = [base64.b64decode(entry["token_bytes"]) for entry in data["vocab"][: 2**17 - SPECIAL]]
    encoding = tiktoken.Encoding(
        "tekken",
        pat_str=data["config"]["pattern"],
        mergeable_ranks={token: n for n, token in enumerate(ordinary, SPECIAL)},
        special_tokens={marker: n for n, marker in enumerate(special)},
    )
    tokens = [*(marker.encode() for marker in special), *ordinary]
    return peg.Vocabulary(tokens, special=range(SPECIAL), eos=[END]), encoding


def workloads(vocabulary: peg.Vocabulary, encoding: tiktoken.Encoding) -> dict[str, tuple[str, list[int]]]:
    """By name, the text of a grammar and the tokens of a reply."""
    source = inspect.getsource(textwrap)
    words = [word for word in source.split() if word.isalpha() and word.isascii()]
    lines = "".join(f"{line}\n" for line in source.splitlines() if line.strip()[:1].isalpha())
    paragraphs = textwrap.wrap(" ".join(words), 200)
    bounded = peg.Grammar.from_schema({"type": "array", "items": {**_STRING, "maxLength": 200}})
    item = _object(title=_STRING, count=_INTEGER, state={"enum": ["open", "done"]})
    items = [{"title": " ".join(words[n * 6 :][:6]), "count": n * 37, "state": "open"} for n in range(30)]
    save = _tool("save", items={"type": "array", "items": item})
    twenty = [_tool(f"{word}_{n}", query=_STRING, limit=_INTEGER) for n, word in enumerate(words[:20])]
    calls = [(f"{words[n]}_{n}", {"query": " ".join(words[n * 8 :][:8]), "limit": n}) for n in range(20)]
    opening = " ".join(words[:30]) + "\n"

    def grammar(name: str, tools: list[dict], **options: object) -> str:
        return chat_formats.get(name).parser(tools=tools, **options).grammar().text

    texts = {
        "lines": (_LINES, lines, 300),
        "segments": (_SEGMENTS, "".join(word.capitalize() for word in words), 300),
        "JSON call": (
            grammar("hermes", [save], tool_choice="required"),
            _json("save", {"items": items}),
            500,
        ),
        "20 tools, JSON": (grammar("hermes", twenty), opening + "\n".join(_json(*c) for c in calls), 300),
        "20 tools, tags": (
            grammar("qwen3-coder", twenty),
            opening + "\n".join(_tags(*c) for c in calls),
            300,
        ),
        "raw argument": (
            grammar("qwen3-coder", [_tool("run", code=_STRING)], tool_choice="required"),
            _tags("run", {"code": source}),
            500,
        ),
        "maxLength 200": (bounded.text, json.dumps(paragraphs), 300),
    }
    found = {
        name: (gbnf, encoding.encode_ordinary(text)[:size]) for name, (gbnf, text, size) in texts.items()
    }
    thought = encoding.encode(f"<think>\n{' '.join(words)}", allowed_special="all")[:300]
    found["budget"] = (grammar("qwen3", twenty[:1], vocabulary=vocabulary, reasoning_budget=300), thought)
    return found


def _object(**properties: dict) -> dict:
    return {"type": "object", "properties": properties, "required": list(properties)}


def _tool(name: str, **properties: dict) -> dict:
    return {"type": "function", "function": {"name": name, "parameters": _object(**properties)}}


def _json(name: str, arguments: dict) -> str:
    return f"<tool_call>\n{json.dumps({'name': name, 'arguments': arguments})}\n</tool_call>"


def _tags(name: str, arguments: dict) -> str:
    parameters = "".join(f"<parameter={key}>\n{value}\n</parameter>\n" for key, value in arguments.items())
    return f"<tool_call>\n<function={name}>\n{parameters}</function>\n</tool_call>"
