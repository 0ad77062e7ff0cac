"""The combinators for languages of one's own: their edges, their errors and their trees."""

import itertools
import json
import re

import pytest

import peg

p = peg.Builder()
NUMBER = p.label("a number", p.optional("-") + p.chars("[0-9]"))


def streamed(arena, *chunks):
    stream = arena.stream()
    return [
        "".join(each.text for each in stream.feed(chunk) if isinstance(each, peg.Text)) for chunk in chunks
    ]


@pytest.mark.parametrize(
    "pattern", ["a+(ba)*", "(a|ab)(c|bcd)?", "[^a]b{1,2}", "(?!aa)[ab]+", "^a*$", r"A\w?"]
)
@pytest.mark.parametrize("ignore_case", [False, True])
def test_a_regex_and_its_grammar_agree_with_re(pattern, ignore_case):
    arena = p.build(p.regex(pattern, ignore_case=ignore_case))
    grammar, judge = arena.grammar(), re.compile(pattern, re.IGNORECASE if ignore_case else 0).fullmatch
    for text in ("".join(chars) for size in range(5) for chars in itertools.product("aAbcd", repeat=size)):
        longest = max((end for end in range(len(text) + 1) if judge(text[:end])), default=None)
        assert (result.end if (result := arena.parse(text)) else None) == longest
        assert grammar.accepts(text) == bool(judge(text))


def test_a_negated_class_has_all_that_is_not_ascii():
    assert all(p.build(p.regex(pattern)).parse("é٣") for pattern in (r"\W\D", r"[^\w][^\d]", r"(?!\w).\S"))


def test_a_literal_in_any_case_is_a_trigger():
    call = p.rule("call", p.literal("<go>", ignore_case=True) + p.rest(), trigger=True)
    assert [trigger.value for trigger in p.build(call).grammar(lazy=True).triggers] == ["[<][Gg][Oo][>]"]


def test_a_regex_sends_what_is_certain():
    arena = p.build(p.tag("t", p.regex(r"\w+(\.\w+)*")) + p.rest())
    assert streamed(arena, "ab", "c.", "d", ". x") == ["ab", "c", ".d", ""]
    assert streamed(p.build(p.tag("t", p.regex("[a-z]+", exclude=["iff"]))), "i", "ff", "y", "z") == [
        "",
        "",
        "iffy",
        "z",
    ]


def test_a_long_match_takes_no_depth():
    assert p.build(p.regex(r"(ab|c)*")).parse("abc" * 50_000).end == 150_000


def test_a_regex_ends_free_text():
    arena = p.build(p.tag("t", p.until(heading := p.regex(r"\n#{1,3} "))) + heading)
    assert streamed(arena, "a\n#", "b\n##", " ") == ["a", "\n#b", ""]
    assert peg.check(arena) is None


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: p.regex("(a"), r"the regex '\(a' cannot be used"),
        (lambda: p.regex("a)|(b"), "closes nothing"),
        (lambda: p.regex(r"(a)\1"), "backreference"),
        (lambda: p.regex(r"if\b"), "cannot look beyond its match"),
        (lambda: p.regex("if(?![a-z])"), "cannot look beyond its match"),
        (lambda: p.regex("[ab]*a[ab]{30}"), "cannot be used"),
        (lambda: p.build(p.zero_or_more(p.regex("a*"))), "can be empty"),
        (lambda: p.build(p.until(p.regex("(ab)+"))), "inside a delimiter"),
        (lambda: p.build(p.rule("left", p.any_order("a", p.ref("left")))), "left-recursive"),
        (lambda: p.one_of([]), "at least one word"),
        (lambda: p.one_of([1]), "expected a str"),
        (lambda: p.separated("a", ",", 3, 2), "from 3 to 2"),
        (lambda: p.gbnf("a", "root ::= other"), "line 1.*'other' is not defined"),
        (lambda: p.gbnf("a", peg.Grammar.from_gbnf('root ::= "a"', ["a"])), "lazy"),
        *(
            (lambda text=text: p.chars(text), "regex")
            for text in ("[A-Z][a-z]", "[a]|[b]", "x[0-9]", r"\d+", r"\d+\.\d+", "[a]+")
        ),
    ],
)
def test_a_mistake_is_named(make, cause):
    with pytest.raises(peg.Error, match=cause):
        make()


@pytest.mark.parametrize("pattern", ["[]]", "[^]]", r"[\][]", "[][]", "[[]", "+-", "a-z", r"[\d+]"])
def test_one_class_may_hold_brackets(pattern):
    assert p.build(p.chars(pattern)).grammar().text


def test_a_rule_may_recur_after_items_of_which_only_some_can_be_empty():
    p = peg.Builder()
    rule = p.rule("r", p.any_order("a", p.chars("[b]", 0)) + p.optional(p.ref("r")))
    arena = p.build((rule | "c") + p.end())
    assert [arena.parse(text).ok for text in ("abab", "aa", "c", "b")] == [True, True, True, False]


def test_many_items_are_read_in_any_order_and_written_in_one():
    fields = [f"f{n}=" + p.tag("v", p.chars("[0-9]")) for n in range(40)]
    arena = p.build(p.any_order(*fields[:30], optional=fields[30:], separator=" ") + p.end())
    given, backwards = (" ".join(f"f{n}=1" for n in order) for order in (range(35), range(34, -1, -1)))
    assert arena.parse(backwards) and not arena.parse(backwards + " f3=1") and not arena.parse(given[5:])
    grammar = arena.grammar()
    assert grammar.accepts(given) and not grammar.accepts(backwards) and len(grammar.text) < 2000
    assert "any_order has 40 items" in grammar.warnings[0] and len(arena.to_json()) < 10_000


def test_an_item_streams_once_it_is_the_only_one_left():
    arena = p.build(
        p.any_order(*(key + p.tag("v", p.chars("[a-z]")) for key in ("a=", "b=")), separator=",") + p.end()
    )
    assert streamed(arena, "b=x", "y,a=", "z") == ["x", "y", "z"]


def test_whole_grammars_keep_their_rules_apart():
    digits = "\ufeff# Two of them.\r\nroot ::= word word\r\nword ::= [0-9]\r\n"
    loose = peg.Grammar.from_schema({"type": "array", "uniqueItems": True})
    arena = p.build(
        p.rule("word", p.literal("a")) + p.gbnf(p.chars("[0-9]"), digits) + p.gbnf(p.json(), loose)
    )
    grammar = peg.Arena.from_json(arena.to_json()).grammar()
    assert grammar.accepts("a12[1]") and not grammar.accepts("aaa[]") and grammar.warnings == loose.warnings


@pytest.mark.parametrize(
    ("parser", "text", "error"),
    [
        (p.choice("users", "orders"), "usrs", 'column 1: expected "users" or "orders", found "usrs"'),
        ("x=" + NUMBER, "x=abc", 'column 3: expected a number, found "abc"'),
        (NUMBER | "(", "x", 'column 1: expected a number or "(", found "x"'),
        (NUMBER, "-x", 'column 2: expected [0-9], found "x"'),
        (p.label("a date", p.regex(r"\d+-\d+")), "1-x", 'column 3: expected a date, found "x"'),
        (p.label("a value", NUMBER | "true"), "truth", 'column 1: expected a value, found "truth"'),
        (p.literal("select", ignore_case=True), "SELEKT", 'column 1: expected "select", found "SELEKT"'),
        (
            "a " + p.regex("[a-z]+", exclude=["if"]),
            "a if",
            'column 3: expected /[a-z]+/ but no excluded word, found "if"',
        ),
        (
            "a " + p.negate("if" + p.negate(p.chars("[a-z]"))) + p.rest(),
            "a if b",
            "column 3: expected anything but",
        ),
        (p.any_order("a", "b", "c"), "baa", 'column 3: expected "c", found "a"'),
    ],
)
def test_an_error_names_what_was_expected_and_found(parser, text, error):
    assert p.build(parser).parse(text).error.startswith(f"line 1, {error}")


@pytest.mark.parametrize("keyword", [p.chars("[iI]", 1, 1) + p.chars("[fF]", 1, 1), p.regex("while(_a)*")])
def test_check_finds_a_keyword_that_only_a_lookahead_spells(keyword):
    name = p.negate(keyword + p.negate(p.chars("[a-zA-Z]"))) + p.chars("[a-zA-Z]")
    found = peg.check(p.build("let " + name + "=1"))
    assert found.promise is peg.Promise.GRAMMAR and found.text.lower() in ("let if=1", "let while=1")


NESTED = p.build(p.rule("n", p.tag("list", "(" + p.zero_or_more(p.ref("n") | p.tag("x", "x")) + ")")))


def test_a_tree_is_searched_and_shown():
    result = NESTED.parse("((x)x)")
    outer, inner = result.find_all("list")
    assert (
        result.find("x") is inner.children[0] and outer.find("list") is inner and inner.find("list") is None
    )
    assert [node.start for node in outer.find_all("x")] == [2, 4]
    assert repr(outer) == "Node('list', '((x)x)', [Node('list', '(x)', [Node('x', 'x')]), Node('x', 'x')])"
    leaf = {"tag": "x", "text": "x", "start": 2, "end": 3, "children": []}
    assert json.loads(json.dumps(result.to_dict()))["nodes"][0]["children"][0]["children"] == [leaf]
    match inner:
        case peg.Node("list", start, end, text, [peg.Node(tag="x")]):
            assert (start, end, text) == (1, 4, "(x)")
        case _:
            pytest.fail("the node does not match by its fields")


def test_a_deep_tree_needs_no_recursion():
    result = NESTED.parse("(" * 3000 + "x" + ")" * 3000)
    assert result.find("x").start == 3000 and result.to_dict()["ok"] and repr(result).count("Node(") == 3001
