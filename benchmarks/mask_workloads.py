"""The vocabulary, schemas, grammars and replies that `benchmarks.masks` runs."""

import base64
import gzip
import inspect
import json
import os
import random
import textwrap
from importlib.metadata import distribution
from pathlib import Path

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
_SOURCE = inspect.getsource(textwrap)
_WORDS = [word for word in _SOURCE.split() if word.isalpha() and word.isascii()]
_SCHEMAS = 100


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


def made_up_schemas() -> list[tuple[dict, list]]:
    """Schemas like those of tools, each with two values."""
    rng, names = random.Random(0), sorted({word.lower() for word in _WORDS if len(word) > 3})

    def schema(is_outer: bool) -> dict:
        def member() -> dict:
            kinds = [_STRING] * 4 + [_INTEGER, {"type": "boolean"}, {"enum": rng.sample(names, 3)}]
            return rng.choice([*kinds, {"type": "array", "items": schema(False)}] if is_outer else kinds)

        size = rng.randint(2, 8 if is_outer else 5)
        properties = {"_".join(rng.sample(names, rng.randint(1, 2))): member() for _ in range(size)}
        return _object(**properties) | {"required": [*properties][: rng.randint(1, 3)]}

    def value(of: dict) -> object:
        match of.get("type"):
            case "object":
                return {key: value(member) for key, member in of["properties"].items()}
            case "array":
                return [value(of["items"])]
            case "string":
                return " ".join(rng.sample(_WORDS, 6))
            case "integer":
                return rng.randrange(1000)
        return rng.choice(of.get("enum", [True, False]))

    return [(each, [value(each), value(each)]) for each in [schema(True) for _ in range(_SCHEMAS)]]


def mask_bench() -> list[tuple[dict, list]]:
    """A random choice of the MaskBench schemas that have two valid instances, with those."""
    lines = gzip.decompress(
        Path(os.environ["PEG_TEST_DATA"], "schema-bench.jsonl.gz").read_bytes()
    ).splitlines()
    cases = [(case["schema"], case["valid"][:2]) for case in map(json.loads, lines) if len(case["valid"]) > 1]
    return random.Random(0).sample(cases, _SCHEMAS)


def closed(schema: object) -> object:
    """The schema with no undeclared keys, unless it asks for them. llguidance has no option for that."""
    if isinstance(schema, list):
        return [*map(closed, schema)]
    if not isinstance(schema, dict):
        return schema
    default = {"additionalProperties": False} if isinstance(schema.get("properties"), dict) else {}
    return default | {key: closed(part) for key, part in schema.items()}


def grammars(vocabulary: peg.Vocabulary, encoding: tiktoken.Encoding) -> dict[str, tuple[str, list[int]]]:
    """By name, the text of a grammar and the tokens of a reply."""
    lines = "".join(f"{line}\n" for line in _SOURCE.splitlines() if line.strip()[:1].isalpha())
    paragraphs = textwrap.wrap(" ".join(_WORDS), 200)
    bounded = peg.Grammar.from_schema({"type": "array", "items": {**_STRING, "maxLength": 200}})
    item = _object(title=_STRING, count=_INTEGER, state={"enum": ["open", "done"]})
    items = [{"title": " ".join(_WORDS[n * 6 :][:6]), "count": n * 37, "state": "open"} for n in range(30)]
    save = _tool("save", items={"type": "array", "items": item})
    twenty = [_tool(f"{word}_{n}", query=_STRING, limit=_INTEGER) for n, word in enumerate(_WORDS[:20])]
    calls = [(f"{_WORDS[n]}_{n}", {"query": " ".join(_WORDS[n * 8 :][:8]), "limit": n}) for n in range(20)]
    opening = " ".join(_WORDS[:30]) + "\n"

    def grammar(name: str, tools: list[dict], **options: object) -> str:
        return chat_formats.get(name).parser(tools=tools, **options).grammar().text

    texts = {
        "lines": (_LINES, lines, 300),
        "segments": (_SEGMENTS, "".join(word.capitalize() for word in _WORDS), 300),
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
            _tags("run", {"code": _SOURCE}),
            500,
        ),
        "maxLength 200": (bounded.text, json.dumps(paragraphs), 300),
    }
    found = {
        name: (gbnf, encoding.encode_ordinary(text)[:size]) for name, (gbnf, text, size) in texts.items()
    }
    thought = encoding.encode(f"<think>\n{' '.join(_WORDS)}", allowed_special="all")[:300]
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
