"""Arenas as JSON: llama.cpp's documents, and damaged ones."""

import json
from contextlib import suppress
from random import Random

import pytest
from attrs import evolve

import peg
from peg.dialect import PYTHON, Arguments, Dialect, Quote
from peg.errors import DefinitionError, DocumentError
from tests.support import outside
from tests.support.random_arenas import EFFORT, random_arena

SCHEMA = {
    "properties": {"a": {"type": ["string", "integer"]}, "b": {"enum": ["x", None, True, [2**70]]}},
    "additionalProperties": {"type": ["string", "object"], "maxLength": 3},
}
DIALECTS = [
    PYTHON,
    evolve(PYTHON, arguments=Arguments(separator=", ", not_in_key="=", quoted=True)),
    Dialect(arguments=Arguments("<k ", ">\n", "\n</k>\n", raw=True)),
    Dialect(arguments=Arguments("<k ", " 0>", "</k>", raw=True, before_string=" 1>")),
    Dialect((Quote("<q>", "<q>", "none"),), bare_keys=True, sorted_keys=True, spaces=False),
]


def with_dialect(dialect):
    p = peg.Builder()
    return p.build(p.schema(p.gbnf(p.any(), '"a"'), SCHEMA, name="tool", closed=False, dialect=dialect))


def document(*parsers, **fields):
    return json.dumps({"version": 1, "parsers": parsers, "rules": {}, "root": 0, **fields})


def in_order(nodes):
    return [pair for node in nodes for pair in ([node.tag, node.text], *in_order(node.children))]


def test_the_arenas_of_llama_cpp_give_its_results():
    cases = outside.read_lines(outside.data_folder() / "llama-cpp-arenas.jsonl")
    assert cases
    for case in cases:
        loaded = peg.Arena.from_json(json.dumps(case["arena"]))
        for arena in (loaded, peg.Arena.from_json(loaded.to_json())):
            assert arena.grammar() == loaded.grammar()
            assert arena.grammar(lazy=True) == loaded.grammar(lazy=True)
            for given in case["inputs"]:
                result = arena.parse(text := given["text"])
                found = {"matched": text[: result.end], "tags": in_order(result.nodes)} if result else {}
                assert {"text": text, "ok": result.ok, **found} == given


def test_nodes_keep_the_names_and_fields_of_llama_cpp():
    def shapes(arena):
        return {(node["type"], *sorted(node)) for node in arena["parsers"]}

    for case in outside.read_lines(outside.data_folder() / "llama-cpp-arenas.jsonl"):
        assert shapes(json.loads(peg.Arena.from_json(json.dumps(case["arena"])).to_json())) <= shapes(
            case["arena"]
        )


@pytest.mark.parametrize("dialect", DIALECTS)
def test_a_schema_travels_with_its_dialect(dialect):
    arena = with_dialect(dialect)
    reloaded = peg.Arena.from_json(arena.to_json())
    assert (reloaded, reloaded.grammar()) == (arena, arena.grammar())


def test_any_text_travels_in_any_form():
    arena = peg.Builder().build('\0"\\\n\u2028😀\udc00\\\ud800')
    data = arena.to_json()
    for form in (data, bytearray(data), data.decode(), b"\xef\xbb\xbf" + data, "\ufeff" + data.decode()):
        assert peg.Arena.from_json(form) == arena


ANY = {"type": "any"}


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (None, "must be bytes or a str"),
        (b"\xff", "not JSON"),
        ("[]", "the document must be an object, but is an array"),
        ("{}", "parsers must be an array, but is missing"),
        (document(ANY, version=3), "has version 3; this release reads up to 2"),
        (document(ANY, version=True), "version must be an integer"),
        (document(ANY, kind="chat-parser"), "holds a 'chat-parser', not an arena"),
        (document(ANY, root=1), "root is the index 1, but there are 1 parsers"),
        (document(ANY, rules={"a": 0}), "not the index of a rule of that name"),
        (document({"type": "lexeme"}), r"parsers\[0\] has the unknown type 'lexeme'"),
        (document({"type": "literal"}), r"parsers\[0\].literal must be a string"),
        (document({"type": "not", "child": -1}), r"parsers\[0\].child is the index -1"),
        (document({"type": "choice", "children": [1, 1.0]}, ANY), r"children\[1\] must be an integer"),
        (document({"type": "only", "child": 1, "side": "both"}, ANY), "must be one of parser, grammar"),
        (
            document({"type": "rule", "name": "a", "child": 1, "trigger": 1}, ANY),
            "trigger must be true or false",
        ),
        (document({"type": "chars", "pattern": "", "ranges": [{"start": 2, "end": 1}]}), "no range"),
        (document({"type": "schema", "child": 1, "name": "", "schema": []}, ANY), "schema must be an object"),
    ],
)
def test_a_damaged_document(data, message):
    with pytest.raises(DocumentError, match=message):
        peg.Arena.from_json(data)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (document({"type": "atomic", "child": 0}), "cycle through node 0"),
        (document({"type": "sequence", "children": [2, 1]}, {"type": "not", "child": 0}, ANY), "cycle"),
        (document({"type": "until", "delimiters": [], "child": 0}), "cycle"),
        (document({"type": "rule", "name": "a", "child": 0}), "rule 'a' is left-recursive"),
        (document({"type": "ref", "name": "a"}), "undefined rule 'a'"),
        (document({"type": "string", "delimiter": "''"}), "not one character"),
        (document({"type": "ac", "child": 1, "delimiters": []}, ANY), "ac without a delimiter"),
    ],
)
def test_loading_runs_the_checks_of_build(data, message):
    with pytest.raises(DefinitionError, match=message):
        peg.Arena.from_json(data)


_NONSENSE = [
    *(None, True, False, -1, 0, 1, 2, 3, 5, 10**9, 10**30, 0.5, [], {}, [0, 0], [""], ["a"]),
    *("", " ", "\n", "a", "\\", '"', "\ud800", "\0", "r0", "none", "python", "grammar", "<q>"),
    *("rule", "until", "ac", "not", "choice", "string", "cut"),
]


def damaged(arena, rng):
    whole = json.loads(arena.to_json())
    places = [(whole, key) for key in whole]
    for holder, key in places:
        inner = holder[key]
        if isinstance(inner, (dict, list)):
            places += [(inner, each) for each in (inner if isinstance(inner, dict) else range(len(inner)))]
    for holder, key in rng.sample(places, rng.randint(1, 3)):
        alike = [value for value in _NONSENSE if type(value) is type(holder[key])]
        holder[key] = rng.choice(alike if alike and rng.random() < 0.8 else _NONSENSE)
    return json.dumps(whole)


@pytest.mark.parametrize("batch", range(2 * EFFORT))
def test_a_mutated_document_works_or_gives_an_error(batch):
    rng, loaded = Random(batch), 0
    for _ in range(400):
        data = damaged(with_dialect(rng.choice(DIALECTS)) if rng.random() < 0.5 else random_arena(rng), rng)
        try:
            arena = peg.Arena.from_json(data)
        except peg.Error:
            continue
        loaded += 1
        assert str(peg.Arena.from_json(arena.to_json())) == str(arena)
        assert arena.parse("ab a").end <= len("ab a")
        for lazy in (False, True):
            with suppress(peg.Error):
                grammar = arena.grammar(lazy)
                assert grammar.accepts(grammar.sample(rng)), data
    assert loaded
