"""A grammar compiles only its new tools, and is the same whatever the process did before."""

import gc
import random
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import patch

import pytest

import chat_formats
import peg
from peg import limits
from peg.base.cache import WeighedCache
from peg.emit import schemas

FORMATS = ["qwen3", "qwen3.5", "gemma4", "minimax-m3"]
VALUES = [
    {"type": "string"},
    {"type": "string", "minLength": 2},
    {"type": "string", "format": "date"},
    {"type": "integer", "minimum": 1},
    {"type": "array", "uniqueItems": True},
    {"enum": ["a", "b"]},
    {"$ref": "#"},
    {},
    {"$ref": "#/nowhere"},
]
NAMES = ["a", "a-2", "a_b", "a-b", "A", "part", "root", "string", "space", "any", "answer", "value"]
"""Names whose rules collide with each other's, and with those that every grammar has."""


def random_tools(rng, count):
    def parameters():
        keys = rng.sample(NAMES, rng.randint(0, 5))
        return {"type": "object", "properties": {key: rng.choice(VALUES) for key in keys}}

    return [{"name": name, "parameters": parameters()} for name in rng.sample(NAMES, count)]


def grammar_of(name, tools, with_tokens=False):
    """Goes to the arena, since a parser keeps its grammar."""
    parser = chat_formats.get(name).parser(tools, "required")
    tokens = {marker: token for token, marker in enumerate(parser.markers)} if with_tokens else {}
    return parser.arena.emit(tokens, lazy=False)


def outcome(*request):
    grammar = grammar_of(*request)
    return grammar.text, grammar.warnings


@pytest.mark.parametrize("runs_out", [False, True])
@pytest.mark.parametrize("name", FORMATS)
def test_history_does_not_change_a_grammar(name, runs_out, monkeypatch):
    rng = random.Random(name)
    tools = random_tools(rng, 8)
    if runs_out:
        monkeypatch.setattr(limits, "REQUEST_STEPS", 20_000)
        monkeypatch.setattr(limits, "REQUEST_STEPS_PER_CHARACTER", 0)
        for tool in tools:
            tool["parameters"]["required"] = ["costly"]
            tool["parameters"]["properties"]["costly"] = {"enum": [*range(2_000)]}
    requests = [(name, rng.sample(tools, 6), turn % 3 == 0) for turn in range(4)]
    with patch.object(WeighedCache, "get", lambda *_: None):
        cold = [outcome(*request) for request in requests]
    assert [outcome(*request) for request in requests] == cold
    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(lambda request: outcome(*request), requests[::-1])) == cold[::-1]
    assert runs_out == any("too many steps" in warning for _, warnings in cold for warning in warnings)


@pytest.mark.parametrize("name", FORMATS)
def test_a_tool_takes_the_same_calls_beside_others_whose_names_collide(name):
    rng = random.Random(name)
    tools = random_tools(rng, 8)
    together = grammar_of(name, tools)
    alone = [grammar_of(name, [tool]) for tool in tools]
    assert all(together.accepts(grammar.sample(rng)) for grammar in alone for _ in range(5))
    single = chat_formats.get(name).parser(tools, "required", parallel_tool_calls=False).grammar()
    for text in (single.sample(rng) for _ in range(20)):
        assert any(grammar.accepts(text) for grammar in alone)


@pytest.mark.parametrize("name", FORMATS)
def test_only_new_tools_are_compiled(name, monkeypatch):
    monkeypatch.setattr(schemas, "_cache", WeighedCache(limits.CACHED_GRAMMAR_CHARACTERS))
    tools = [{"name": f"tool{n}", "parameters": {"properties": {f"key{n}": VALUES[n]}}} for n in range(6)]
    before = grammar_of(name, tools[:5])
    with patch.object(schemas, "emit_schema", wraps=schemas.emit_schema) as emit_schema:
        after = grammar_of(name, tools)
        grammar_of(name, tools[:0:-1])
    assert [call.kwargs["name"] for call in emit_schema.call_args_list] == ["tool5"]
    own = [rule for rule in before.rules if rule.startswith(("tool0", "tool3", "key"))]
    assert own and all(after.rules[rule] is before.rules[rule] for rule in own)


@pytest.mark.parametrize("name", FORMATS)
def test_what_tools_have_in_common_is_written_once(name):
    parameters = {"properties": {f"key{n}": VALUES[n] for n in (0, 1, 2, 3, 4, 7)}}
    one, many = ([{"name": f"tool{n}", "parameters": parameters} for n in range(count)] for count in (2, 12))
    assert len(grammar_of(name, many).rules) == len(grammar_of(name, one).rules) + 10


def test_a_changed_limit_holds_for_a_tool_that_was_seen(monkeypatch):
    tools = [{"name": "count", "parameters": {"properties": {"n": VALUES[3]}}}]
    assert "{0,79}" in grammar_of("qwen3", tools).text
    monkeypatch.setattr(limits, "WRITTEN_DIGITS", 10)
    assert "{0,79}" not in grammar_of("qwen3", tools).text


def test_free_text_that_can_be_empty_can_be_repeated():
    p = peg.Builder()
    grammar = p.build(p.repeat(p.until("ab") + p.optional(","), 0, 2) + ".").grammar()
    assert [grammar.accepts(text) for text in (".", "xa,b.", "ab.", "ababa.")] == [True, True, True, False]
    assert peg.Grammar.from_gbnf(grammar.text).text == grammar.text


def test_the_cache_drops_what_was_used_longest_ago():
    cache = WeighedCache(10)
    for key in "abc":
        cache.add(key, key, 3)
    cache.get("a")
    cache.add("d", "d", 3)
    cache.add("e", "e", 11)
    assert [cache.get(key) for key in "abcde"] == ["a", None, "c", "d", None]


def test_the_cache_weighs_what_values_share_once():
    cache, common = WeighedCache(10), object()
    for key in "abc":
        cache.add(key, key, 1, [(common, 7)])
    assert [cache.get(key) for key in "abc"] == ["a", "b", "c"]
    cache.add("d", "d", 4)
    cache.add("e", "e", 6)
    assert [cache.get(key) for key in "abcde"] == [None, None, None, "d", "e"]


@pytest.mark.parametrize("was_enabled", [True, False])
def test_a_grammar_leaves_the_collector_as_it_was(was_enabled):
    (gc.enable if was_enabled else gc.disable)()
    try:
        peg.Grammar.from_schema({"type": "string"})
        with pytest.raises(peg.Error):
            peg.Grammar.from_schema(False)
        assert gc.isenabled() == was_enabled
    finally:
        gc.enable()
