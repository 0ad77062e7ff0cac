"""Every combinator and operator through matching, printing, JSON and GBNF."""

import enum
import json
import pickle
import re
from random import Random
from typing import NamedTuple, get_args

import pytest

import chat_formats
import peg
from peg.definition import nodes
from peg.errors import DefinitionError, SchemaError
from tests.support import ROOT

p = peg.Builder()
a, digit = p.literal("a"), p.chars("[0-9]", 1, 1)


class Row(NamedTuple):
    parser: peg.Parser
    printed: str
    matches: dict
    """What the parser consumes of each text, or `None` where it fails."""
    written: list
    """Texts that the grammar accepts."""
    unwritten: list


TABLE = [
    Row(p.eps(), "eps", {"": "", "a": ""}, [""], ["a"]),
    Row(p.optional("b") + p.start() + a, '"b"? start "a"', {"a": "a", "ba": None}, ["a"], [""]),
    Row(a + p.end(), '"a" end', {"a": "a", "ab": None}, ["a"], ["ab"]),
    Row(p.any(), "any", {"😀b": "😀", "\n": "\n", "": None}, ["😀"], ["", "ab"]),
    Row(p.space(), "space", {" \t\r\n a": " \t\r\n ", "a": ""}, ["", " ", "\n  "], ["\n\n\n", " " * 30]),
    Row(p.literal('é"\n'), r'"é\"\n"', {'é"\nx': 'é"\n', 'é"': None}, ['é"\n'], ["é"]),
    Row(p.token("<t>"), 'token("<t>")', {"<t>x": "<t>", "<t": None}, ["<t>"], ["<t"]),
    Row(p.chars("[a-c]"), "[a-c]+", {"abcd": "abc", "d": None}, ["cab"], ["", "d"]),
    Row(p.chars("[^,]", 2, 3), "[^,]{2,3}", {"abcd": "abc", "a,": None}, ["ab", "abc"], ["a", "abcd", "a,"]),
    Row(
        p.regex("a|ab+c"), 'regex("a|ab+c")', {"abbcx": "abbc", "abbx": "a", "b": None}, ["a", "abc"], ["ab"]
    ),
    Row(
        p.regex("[a-z]+", exclude=["if"], ignore_case=True),
        'regex("[a-z]+", exclude="if", ignore_case)',
        {"Ifs ": "Ifs", "i ": "i", "IF ": None, "if": None},
        ["i", "IFS"],
        ["if", "iF"],
    ),
    Row(
        p.literal("é.", ignore_case=True),
        r'regex("é\\.", ignore_case)',
        {"É.": "É.", "éx": None},
        ["É."],
        ["éx"],
    ),
    Row(p.one_of(["id", "id_card"]), '"id_card" / "id"', {"id_card": "id_card", "id_": "id"}, ["id"], ["i"]),
    Row(
        p.separated(a, ",", 2, 3), '"a" ("," "a"){1,2}', {"a,a,": "a,a", "a": None}, ["a,a,a"], ["a", "a,a,"]
    ),
    Row(p.separated(a, ",", 0), '("a" ("," "a")*)?', {",": ""}, ["", "a,a"], [","]),
    Row(
        p.any_order(a, "b", optional=["c"], separator=","),
        'any_order("a", "b", "c"?, separator=",")',
        {"c,b,a": "c,b,a", "b,a,a": "b,a", "a,c": None},
        ["b,a", "a,c,b"],
        ["a", "a,b,a", "a,b,"],
    ),
    Row(p.label("a digit", digit), 'label([0-9], "a digit")', {"1": "1", "a": None}, ["1"], ["a"]),
    Row(p.sequence("a", "b"), '"a" "b"', {"abc": "ab", "a": None}, ["ab"], ["a"]),
    Row(p.sequence(), "eps", {"a": ""}, [""], ["a"]),
    Row(p.choice("a", "ab", "c"), '"a" / "ab" / "c"', {"ab": "a", "c": "c", "b": None}, ["a", "c"], ["b"]),
    Row(p.choice(p.choice() + "b", a), 'never "b" / "a"', {"a": "a", "b": None}, ["a"], ["b"]),
    Row("(" + a + ")", '"(" "a" ")"', {"(a)": "(a)", "(a": None}, ["(a)"], ["a"]),
    Row(("b" | a | "c") + "!", '("b" / "a" / "c") "!"', {"c!": "c!", "c": None}, ["b!", "c!"], ["c"]),
    Row("(" << a << ")", '"(" space "a" space ")"', {"(  a)": "(  a)"}, ["( a )", "(a)"], ["a"]),
    Row(p.optional(a), '"a"?', {"aa": "a", "b": ""}, ["", "a"], ["aa"]),
    Row(p.zero_or_more("ab"), '"ab"*', {"ababa": "abab", "": ""}, ["", "abab"], ["aba"]),
    Row(p.one_or_more(a), '"a"+', {"aab": "aa", "b": None}, ["a", "aaa"], [""]),
    Row(p.repeat(a, 2, 3), '"a"{2,3}', {"aaaa": "aaa", "a": None}, ["aa", "aaa"], ["a", "aaaa"]),
    Row(p.repeat(a, 2, -1), '"a"{2,}', {"aaaa": "aaaa", "a": None}, ["aaaa"], ["a"]),
    Row(p.peek(a) + p.any(), '&"a" any', {"a": "a", "b": None}, ["a"], [""]),
    Row(p.negate(a) + p.any(), '!"a" any', {"b": "b", "a": None}, ["b"], ["a"]),
    Row(a + p.cut() + "b" | "ac", '"a" cut "b" / "ac"', {"ab": "ab", "ac": None}, ["ab"], ["a"]),
    Row(p.until("ab"), 'until("ab")', {"xaab": "xa", "xa": "xa"}, ["", "xa", "ba"], ["xab"]),
    Row(p.until_one_of(["a", "b"]), 'until("a", "b")', {"xba": "x", "x": "x"}, ["x"], ["xa", "b"]),
    Row(p.until("#" + digit), 'until("#" [0-9])', {"#x#1": "#x", "#": "#"}, ["#x"], ["x#1"]),
    Row(p.until(";", padding=" "), 'until(";", padding=" ")', {"a b  ;": "a b", "a ": "a "}, ["a b"], [";"]),
    Row(p.rest(), "rest", {"a\nb": "a\nb", "": ""}, ["", "a\nb"], []),
    Row(
        p.rule("nest", "(" + p.optional(p.ref("nest")) + ")"),
        'nest\nnest <- "(" nest? ")"',
        {"(()))": "(())", "(()": None},
        ["((()))"],
        ["(()"],
    ),
    Row(p.rule("go", a, trigger=True), 'go\ngo (trigger) <- "a"', {"a": "a"}, ["a"], ["b"]),
    Row(p.tag("t", a), '@t("a")', {"a": "a", "b": None}, ["a"], ["b"]),
    Row(p.atomic(a + "b"), 'atomic("a" "b")', {"ab": "ab", "a": None}, ["ab"], ["a"]),
    Row(p.schema(digit, {"enum": [1, 2]}), 'schema([0-9], {"enum":[1,2]})', {"7": "7"}, ["2"], ["7"]),
    Row(p.gbnf(digit, '"1" | [2]'), r'gbnf([0-9], "\"1\" | [2]")', {"7": "7"}, ["1", "2"], ["7"]),
    Row(p.ac(p.rest(), ["a", "bc"]), 'ac(rest, "a", "bc")', {"xay": "xay"}, ["xa", "bbc"], ["x", "xay"]),
    Row(a | p.parse_only("b"), '"a" / parse_only("b")', {"b": "b"}, ["a"], ["b"]),
    Row(a | p.grammar_only("b"), '"a" / grammar_only("b")', {"b": None}, ["a", "b"], [""]),
    Row(
        p.lenient(parser=digit, grammar="1"),
        'parse_only([0-9]) / grammar_only("1")',
        {"2": "2"},
        ["1"],
        ["2"],
    ),
    Row(p.usually(a, "b"), '"a" / parse_only("b" / eps)', {"b": "b", "c": ""}, ["a"], ["", "b"]),
    Row(p.tolerate(a), 'unwritten("a"?)', {"a": "a", "b": ""}, [""], ["a"]),
    Row(p.pad("\n"), r'pad("\n")', {" \t a": " \t ", "a": ""}, ["\n"], ["", " "]),
    Row(p.verbatim(a + p.cut() + "b") | a, 'verbatim("a" cut "b") / "a"', {"ac": "a"}, ["a", "ab"], ["b"]),
    Row(
        p.add(nodes.Recall(p.chars("[ab]").index)) + (p.add(nodes.Behind(a.index)) + "1" | "2"),
        'recall([ab]+) (behind("a") "1" / "2")',
        {"a1": "a1", "ab1": "ab1", "ba1": None, "b2": "b2"},
        ["b2"],
        ["b1"],
    ),
    Row(a + (p.add(nodes.CutOff()) | "b"), '"a" (cutoff / "b")', {"ab": "ab", "a": None}, ["ab"], ["a"]),
    Row(
        p.json_string_content(), r'string("\"")', {r'a\"b"c': r"a\"b", "a\n": "a"}, [r"\u00e9"], ['"', "\\x"]
    ),
]
each_row = pytest.mark.parametrize("row", TABLE, ids=lambda row: row.printed)


def test_the_table_has_every_kind_of_node():
    used = {type(node) for row in TABLE for node in p.build(row.parser).definition.nodes}
    of_formats = {type(node) for node in chat_formats.get("qwen3-coder").parser().arena.definition.nodes}
    assert used | (of_formats & {nodes.Json, nodes.Each, nodes.Key, nodes.Scope, nodes.Has}) == set(
        get_args(nodes.Node)
    )


@each_row
def test_matching(row):
    arena = p.build(row.parser)
    for text, expected in row.matches.items():
        result, stream = arena.parse(text), arena.stream()
        for char in text:
            stream.feed(char)
        stream.finish()
        assert [text[: each.end] if each.ok else None for each in (result, stream)] == [expected] * 2


@each_row
def test_printing(row):
    assert str(p.build(row.parser)) == f"root <- {row.printed}"
    assert str(row.parser) == row.printed


def test_a_parser_prints_before_its_rules_are_defined():
    assert repr(p.ref("later") + a) == '<peg.Parser later "a">'


def test_a_trace_shows_which_rules_were_tried_where():
    b = peg.Builder()
    item = b.rule("item", b.rule("number", b.chars("[0-9]")) | b.rule("word", b.chars("[a-z]")))
    arena = b.build(item + "\n" + item)
    assert arena.parse("12\n?", trace=True).trace.splitlines() == [
        '1:1    item: "12"',
        '1:1      number: "12"',
        "2:1    item: no match",
        "2:1      number: no match",
        "2:1      word: no match",
    ]
    assert arena.parse("1\na", trace=True) == arena.parse("1\na")


@each_row
def test_json_and_pickle(row):
    arena = p.build(row.parser)
    for copy in (peg.Arena.from_json(arena.to_json()), pickle.loads(pickle.dumps(arena))):
        assert (copy, hash(copy), copy.grammar()) == (arena, hash(arena), arena.grammar())


@each_row
def test_gbnf(row):
    grammar = peg.Grammar.from_gbnf(p.build(row.parser).grammar().text)
    assert [text for text in row.written + row.unwritten if grammar.accepts(text)] == row.written


JSON_TEXTS = [
    '{"a": [1, -2.5e+3, true, null, "\\u00e9\\n"], "": {}}', "[ ]", '{ "a" : 0 }', '"é"', "false", "-0",
    "1E9", "null",
    "[1,]", '{"a"}', "{1: 2}", "01", "1.", ".5", "+1", '"\n"', '"\\x"', '"\\u12"', "[\f]", "tru", "",
]  # fmt: skip


@pytest.mark.parametrize(
    ("combinator", "kinds"),
    [
        ("json", (dict, list, str, int, float, bool, type(None))),
        ("json_object", (dict,)),
        ("json_array", (list,)),
        ("json_string", (str,)),
        ("json_number", (int, float)),
        ("json_bool", (bool,)),
        ("json_null", (type(None),)),
    ],
)
def test_json_values_agree_with_the_standard_library(combinator, kinds):
    def is_valid(text):
        try:
            return type(json.loads(text)) in kinds
        except ValueError:
            return False

    arena = p.build(getattr(p, combinator)() + p.end())
    grammar, rng = arena.grammar(), Random(0)
    samples = [grammar.sample(rng) for _ in range(30)]
    assert all(map(is_valid, samples))
    for text in JSON_TEXTS + samples:
        assert arena.parse(text).ok == grammar.accepts(text) == is_valid(text), text


def test_the_key_of_a_json_member_is_escaped():
    key = 'a"\\\n'
    assert p.build(p.json_member(key, p.json_null())).parse(json.dumps({key: None})[1:]).ok


@pytest.mark.parametrize(
    ("pattern", "members"),
    [
        ("a-b", "ab"),
        ("[a-]", "a-"),
        ("[-a]", "a-"),
        (r"[\]\\\^]", "]\\^"),
        ("[a^]", "a^"),
        (r"[\n\x61]", "a\n"),
        (r"[\u00e9\U0001F600]", "é😀"),
        (r"[\d\s]", "1 \n"),
        (r"[\w]", "ab1_"),
        ("[^ -~]", "\né😀"),
        ("[]", ""),
    ],
)
def test_classes(pattern, members):
    arena = p.build(p.chars(pattern))
    assert "".join(char for char in "ab1_-]\\^ \né😀" if arena.parse(char)) == members


def test_a_chain_is_the_same_however_it_is_put_together():
    start = a + "b"
    longer = start + "c" + "d"
    assert str(p.build(start)) == 'root <- "a" "b"'
    assert p.build(longer).definition.nodes[-1] == p.build(p.sequence(*"abcd")).definition.nodes[-1]
    assert str(p.build(start + "x" | longer)) == 'root <- "a" "b" "x" / "a" "b" "c" "d"'


def test_subclasses_of_str_and_int_become_plain_values():
    Word = enum.Enum("Word", {"YES": "yes"}, type=str)
    arena = p.build(p.until(Word.YES) + p.repeat(Word.YES, True, True))
    assert peg.Arena.from_json(arena.to_json()).parse("a yes").end == len("a yes")


@pytest.mark.parametrize(
    ("misuse", "message"),
    [
        (lambda: a + 5, "expected a parser or a str, not int"),
        (lambda: p.sequence([a, a]), "not list"),
        (lambda: p.until_one_of(None), "not NoneType"),
        (lambda: p.ac(a, a), "expected a str, not Parser"),
        (lambda: p.literal(b"a"), "expected a str, not bytes"),
        (lambda: p.literal("\ud83d\ude00"), "pair of surrogates"),
        (lambda: p.repeat(a, 1.5), "counts must be integers"),
        (lambda: a | peg.Builder().eps(), "builder that made it"),
        (lambda: p.chars("[z-a]"), "z-a is no range"),
        (lambda: p.chars(r"[\q]"), "unknown escape"),
        (lambda: p.chars("a\\"), "ends in a backslash"),
        (lambda: p.chars("[a-z]+"), "give counts as min and max"),
        (lambda: p.schema(a, {}, dialect="python"), "expected a Dialect"),
    ],
)
def test_misuse(misuse, message):
    with pytest.raises(DefinitionError, match=message):
        misuse()


@pytest.mark.parametrize("schema", [None, "string", {"const": float("nan")}, {"enum": {1}}])
def test_a_schema_that_is_not_one(schema):
    with pytest.raises(SchemaError, match="the schema of 'city'"):
        p.schema(a, schema, name="city")


def test_the_table_in_the_manual_is_true():
    page = (ROOT / "docs" / "combinators.md").read_text(encoding="utf-8")
    rows = re.findall(r'(?m)^\| `(.+?)` \| `(".*?")` \| (?:`(".*?")`|fails) \| (.+) \|$', page)
    assert len(rows) >= len(get_args(nodes.Node))
    for source, text, matched, gbnf in rows:
        builder, text = peg.Builder(), json.loads(text)
        arena = builder.build(eval(source.replace("\\|", "|"), {"p": builder}))
        result = arena.parse(text)
        assert (text[: result.end] if result else None) == json.loads(matched or "null")
        shown = "root ::= " + "\n".join(re.findall("`(.+?)`", gbnf.replace("\\|", "|")))
        assert peg.Grammar(shown).rules == peg.Grammar(arena.grammar().text).rules


@pytest.mark.parametrize("text", [lambda: f"<{a}>", lambda: "<{}>".format(*[a | digit])])
def test_a_parser_in_an_f_string_is_refused(text):
    with pytest.raises(DefinitionError, match=r'write "<" \+ parser \+ ">"'):
        text()


@pytest.mark.parametrize("use", [lambda: a.parse("a"), a.stream, a.grammar, a.to_json, lambda: peg.check(a)])
def test_a_parser_that_is_not_built_says_how_to_build_it(use):
    with pytest.raises(peg.Error, match=r"p\.build\(parser\)"):
        use()
