"""Documents that differ only in their tools share a compiled reader, which changes no result."""

import gc
import json
import random
import weakref
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import patch

import pytest

import chat_formats
import peg
from chat_formats import ChatParser
from peg import arena, limits
from peg.base.cache import WeighedCache
from tests.support.promises import all_of
from tests.support.replies import CORE, REPLIES, TOOLS


@pytest.fixture(autouse=True)
def empty_cache(monkeypatch):
    monkeypatch.setattr(arena, "_loaded", WeighedCache(peg.limits.LOADED_DEFINITION_BYTES))


def uncached():
    return patch.object(arena, "_loaded", WeighedCache(0))


def tools_with(days):
    parameters = {"type": "object", "properties": {"city": {"type": "string"}, "days": days}}
    return [{"name": "forecast", "parameters": parameters}]


def document_of(name="qwen3.5", tools=TOOLS, **options):
    return json.loads(chat_formats.get(name).parser(tools, **options).to_json())


def program_of(document):
    return ChatParser.from_json(json.dumps(document)).arena.compiled()


def small_document(text="a", **schema):
    p = peg.Builder()
    root = p.rule("item", text + p.until("!") + p.chars("[0-9]", 1, 1) + p.schema(p.json(), schema))
    return json.loads(p.build(root).to_json())


def outcome(text):
    try:
        loaded = peg.Arena.from_json(text)
    except peg.Error as error:
        return type(error), str(error)
    return loaded.to_json()


@pytest.mark.parametrize("mend", [False, True])
@pytest.mark.parametrize("name", CORE)
def test_each_document_keeps_its_own_tools(name, mend):
    requests = [TOOLS, tools_with({"type": "string"}), TOOLS[1:], tools_with({"enum": [1.5, 2**70]})]
    local = [chat_formats.get(name).parser(tools, mend=mend) for tools in requests]
    loaded = [ChatParser.from_json(parser.to_json()) for parser in local]
    assert len({parser.arena.compiled() for parser in loaded}) == 1
    for ours, theirs in zip(loaded, local, strict=True):
        assert all_of(ours.parse(REPLIES[name], id_seed=1)) == all_of(theirs.parse(REPLIES[name], id_seed=1))
        assert (ours.grammar().text, ours.to_json()) == (theirs.grammar().text, theirs.to_json())


def test_the_spelling_of_a_document_does_not_count():
    def shuffled(members):
        return dict(rng.sample(members, len(members)))

    rng, document = random.Random(0), document_of()
    program = program_of(document)
    reordered = json.loads(json.dumps(document), object_pairs_hook=shuffled)
    reordered["arena"]["request"] = "a field that no reader knows"
    for text in (json.dumps(reordered, indent=2), json.dumps(reordered, ensure_ascii=False).encode("utf-16")):
        assert ChatParser.from_json(text).arena.compiled() is program


def test_the_order_of_keys_in_a_schema_counts():
    for keys in ("ab", "ba"):
        document = small_document(properties=dict.fromkeys(keys, True), required=["a", "b"])
        assert json.dumps(json.loads(outcome(json.dumps(document)))) == json.dumps(document)


def places(value):
    for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
        yield value, key
        if isinstance(inner, dict | list):
            yield from places(inner)


def test_a_document_that_resembles_a_cached_one_is_checked_like_any_other():
    p = peg.Builder()
    root = p.rule("item", p.until("!") + p.chars("[0-9]", 0, 1) + p.schema("1", {"const": 1, "title": None}))
    document = json.loads(p.build(root).to_json())
    document["parsers"][0]["child"] = None
    for holder, key in [*places(document)]:
        original = holder[key]
        for spelling in ("null", "NaN", "1e999", "true", "1", "1.0", "false", "0", "0.0", "[]", "{}"):
            holder[key] = "@"
            text = json.dumps(document).replace('"@"', spelling)
            holder[key] = original
            assert isinstance(outcome(json.dumps(document)), bytes)
            with uncached():
                expected = outcome(text)
            assert outcome(text) == expected


@pytest.mark.parametrize("text", ["\ud800", "\U0001f600"])
def test_a_definition_that_orjson_refuses_is_loaded_all_the_same(text):
    for number in (2**70, 2**70 + 1):
        document = small_document(text, const=number)
        assert json.loads(outcome(json.dumps(document))) == document


@pytest.mark.parametrize(
    ("schema", "fault"),
    [
        ('{"maximum": NaN}', "cannot be written as JSON"),
        ('{"maximum": -1e999}', "cannot be written as JSON"),
        ("true", "must be an object"),
        ('{"not": ' * 700 + "{}" + "}" * 700, "is nested too deeply"),
    ],
    ids=["NaN", "infinity", "boolean", "deep"],
)
def test_the_tools_of_each_document_are_checked(schema, fault):
    program_of(document := document_of())
    document["arena"]["table"]["rows"]["clock"] = "@"
    with pytest.raises(peg.Error, match=rf"table.rows\['clock'\] {fault}"):
        ChatParser.from_json(json.dumps(document).replace('"@"', schema))


@pytest.mark.parametrize(
    "limit",
    ["NODES", "NESTING", "SCHEMA_NESTING", "DELIMITER_NODES", "DELIMITER_CHARACTERS", "DOCUMENT_BYTES"],
)
def test_a_lowered_limit_holds_for_a_cached_document(monkeypatch, limit):
    program_of(document := document_of())
    monkeypatch.setattr(limits, limit, 2)
    with pytest.raises(peg.Error, match="the limit is 2"):
        program_of(document)


def test_other_tokens_add_no_program_to_a_shared_reader():
    document = document_of()
    programs = [program_of(document | {"tokens": {"<tool_call>": token}}) for token in (1, 2, 1)]
    assert programs[0] is programs[2] is not programs[1]


def test_the_cache_is_bounded_by_the_size_of_its_documents(monkeypatch):
    def is_kept_after(*others):
        first, *_, last = (peg.Arena.from_json(json.dumps(it)) for it in (kept, *others, kept))
        return first.compiled() is last.compiled()

    monkeypatch.setattr(arena, "_loaded", WeighedCache(4 * arena._CACHES_BYTES))
    kept = small_document()
    assert is_kept_after(small_document("b"), small_document("c"))
    assert not is_kept_after(*map(small_document, "def"))
    assert not is_kept_after(small_document("g" * 120_000))
    assert is_kept_after(small_document("h" * 1_000_000))  # That one is too large to be kept itself.


def test_a_shared_reader_keeps_no_tools():
    def read():
        parser = ChatParser.from_json(json.dumps(document_of()))
        for _ in range(5):
            parser.parse(REPLIES["qwen3.5"])
            [*map(parser.stream().feed, REPLIES["qwen3.5"])]
        return weakref.ref(parser.arena.schemas)

    tables = [read() for _ in range(5)]
    gc.collect()
    assert not any(table() for table in tables)


def test_threads_load_and_drop_documents_side_by_side(monkeypatch):
    def read(text):
        return peg.Arena.from_json(json.dumps(small_document(text))).parse("a!1{}").to_dict()

    monkeypatch.setattr(arena, "_loaded", WeighedCache(3 * arena._CACHES_BYTES))
    texts = random.Random(0).choices("abc", k=100)
    with ThreadPoolExecutor(8) as threads:
        assert [*threads.map(read, texts)] == [*map(read, texts)]
