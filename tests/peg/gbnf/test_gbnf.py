"""Reading, simplifying and writing GBNF."""

import random

import pytest

from peg import limits
from peg.base import charset
from peg.base.expressions import EMPTY, NEVER, Alt, Chars, Ref, Repeat, Seq, Text, Token, seq
from peg.errors import GrammarError, LimitError
from peg.gbnf.portable import portable
from peg.gbnf.read import read, read_expression
from peg.gbnf.simplify import simplify
from peg.gbnf.write import write, written_rules
from peg.grammar import Grammar
from tests.support import llama_cpp

AWKWARD = '^-][\\"&~ #\n\r\t\x01\x1f\x7faF09\x85\xa0\xadé｜😀\u0600\u2028\ue000\ufeff'


def rewritten(text):
    return write(written_rules(portable(simplify(read(text)))))


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        (r'"\x41\u00e9\U0001F600\t\"\[\]\-\\"', Text('Aé😀\t"[]-\\')),
        ("[a-cx-]", Chars(charset.of("abcx-"))),
        (r"[\]\x2D#]", Chars(charset.of("]-#"))),
        ("[^a]", Chars(charset.complement(charset.of("a")))),
        ("[]", EMPTY),
        (".", Chars(charset.EVERYTHING)),
        ("a_b{ 2 , }", Repeat(Ref("a_b"), 2, None)),
        ('"#"{3}?', Repeat(Repeat(Text("#"), 3, 3), 0, 1)),
        ("| a # comment\n b", Alt((EMPTY, Seq((Ref("a"), Ref("b")))))),
        ("(!<|end|>){0,200}", Repeat(Token("<|end|>", negated=True), 0, 200)),
        ("<[5]> !<[9,5-7]>", Seq((Token(5), Token(((5, 7), (9, 9)), negated=True)))),
    ],
)
def test_reads_each_form(source, expected):
    assert read_expression(source) == expected


def test_reads_a_file_as_an_editor_saved_it():
    plain = '# top\nroot ::=\n  "a" |\n  ( x # why\n  "b" )\n\nx ::= "c"'
    assert llama_cpp.loads(plain)
    assert read("\ufeff" + plain.replace("\n", "\r\n")) == read(plain)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('root ::= "a', "line 1, column 10: this literal is never closed"),
        ("root ::= [a", "line 1, column 10: this character class"),
        ('root ::= ("a"', "line 1, column 10: this parenthesis"),
        ('root ::= "a")', "line 1, column 13: unexpected '\\)'"),
        ('\nroot ::= "ab\\q"', "line 2, column 13: bad escape"),
        ('root ::= "\\x4"', "line 1, column 11: bad escape"),
        ("root ::= *", "line 1, column 10: .* nothing before it"),
        ('root ::= "a"{,2}', "line 1, column 13: expected a count"),
        ("root ::= <[x]>", "line 1, column 10: expected token ids"),
        ('root ::= "a" |\nx ::= "b"', "line 2, column 3: .* ends in"),
        ('root = "a"', "line 1, column 1: expected a rule"),
        ('root ::= "a"\nx ::= y', "line 2, column 7: rule 'y' is not defined"),
        ('x ::= "a"', "no rule 'root'"),
        ('root ::= x\nx ::= y "a"\ny ::= x', "line 2, column 1: rule 'x' is left-recursive: x -> y -> x"),
    ],
)
def test_refuses_what_llama_cpp_refuses(text, message):
    assert not llama_cpp.loads(text)
    with pytest.raises(GrammarError, match=message):
        read(text)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('root ::= "a"\nroot ::= "b"', "line 2, column 1: rule 'root' is defined twice"),
        ('root ::= w root "a" | "b"\nw ::= " "*', "rule 'root' is left-recursive"),
        ('root ::= "a"{3,2}', "maximum below"),
        (r'root ::= "\UFFFFFFFF"', "bad escape"),
        (b'root ::= "a"', "must be a str"),
    ],
)
def test_refuses_what_llama_cpp_misses(text, message):
    with pytest.raises(GrammarError, match=message):
        read(text)


@pytest.mark.parametrize(
    "body",
    ["(" * 100_000, '"a"{1000000000}', '"a"{' + "9" * 5000 + "}", '"a"' + "?" * 100_000],
    ids=["brackets", "count", "digits", "postfix"],
)
def test_limits(body):
    with pytest.raises(LimitError, match="line 1"):
        read(f"root ::= {body}")


def test_the_deepest_nesting_is_usable():
    depth = limits.NESTING
    text = "root ::= " + '("b" | "a" ' * depth + ")?" * depth
    for grammar in (Grammar.from_gbnf(text), Grammar.from_rules(read(text))):
        assert grammar.accepts("a" * depth)
        assert not grammar.accepts("a" * (depth + 1))
        assert llama_cpp.accepts(grammar.text, grammar.sample(random.Random(0)))


@pytest.mark.parametrize("count", ["*", "{2}"])
def test_nested_repetitions_of_what_can_be_empty_stay_small(count):
    text = "root ::= " + '("a"? ' * 100 + '"b"?' + f"){count}" * 100
    grammar = Grammar.from_rules(read(text))
    assert len(grammar.text) < 50 * len(text)
    assert grammar.accepts("abba")


def test_an_expression_that_doubles_at_each_level_meets_a_limit():
    expr = Ref("root")
    for _ in range(40):
        expr = Seq((Text("a"), expr, expr))
    with pytest.raises(LimitError):
        simplify({"root": expr})


def test_damaged_text_gives_only_grammar_errors():
    rng = random.Random(0)
    valid = 'root ::= x{2,3} | ("a\\n" [^b-d])* !<[1]>? # c\nx ::= "é"+ . | <t> root\n'
    outcomes = set()
    for _ in range(3000):
        text = list(valid)
        for _ in range(rng.randint(1, 3)):
            text[rng.randrange(len(text))] = rng.choice([*valid, "", "\0", "\ud800", "\x0c"])
        try:
            once = rewritten("".join(text))
        except GrammarError:
            outcomes.add("refused")
        else:
            outcomes.add("read")
            assert read(once)
    assert outcomes == {"read", "refused"}


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ('root ::= a\na ::= b\nb ::= "x"\nc ::= "y"', 'root ::= b\nb ::= "x"\n'),
        ('root ::= "a" e "b"\ne ::= f f\nf ::= ""', 'root ::= "ab"\n'),
        ('root ::= "a" | "b" x | x*\nx ::= "c" x', 'root ::= "a" | ""\n'),
        ("root ::= a b\na ::= [0-9]+\nb ::= [0-9]+", "root ::= a a\na ::= [0-9]+\n"),
        ('root ::= ("a" | "")* ("b"*)?', 'root ::= "a"* "b"*\n'),
        ('root ::= a\na ::= b\nb ::= "x" a?', 'root ::= b\nb ::= "x" b?\n'),
        (r'root ::= "\x00" | [\x00a] | "\uD800"', "root ::= [a]\n"),
        (
            'root ::= start A_b\nstart ::= "a"\nA_b ::= "b"',
            'root ::= r-start a-b\nr-start ::= "a"\na-b ::= "b"\n',
        ),
    ],
)
def test_simplifies(before, after):
    assert rewritten(before) == after


def test_a_root_that_matches_nothing_is_an_error():
    with pytest.raises(GrammarError, match="matches nothing"):
        simplify({"root": seq("a", Ref("x")), "x": NEVER})


@pytest.mark.slow
def test_a_long_chain_of_rules_is_kept():
    rules = {f"r{n}": Alt((seq("a", Ref(f"r{n + 1}")), seq("b", Ref("root")))) for n in range(20_000)}
    grammar = Grammar.from_rules({"root": Ref("r0"), **rules, "r20000": Text("c")})
    assert grammar.text.count("\n") == 20_002


@pytest.mark.parametrize("seed", range(150))
def test_literals_and_classes_mean_the_same_to_llama_cpp(seed):
    rng = random.Random(seed)
    literal = "".join(rng.choices(AWKWARD, k=rng.randint(1, 4)))
    chars = charset.of(rng.sample(AWKWARD, rng.randint(1, 5)))
    chars = charset.complement(chars) if seed % 2 else chars
    grammar = Grammar.from_rules({"root": seq(Repeat(Text(literal), 2, 2), Chars(chars))})
    for char in AWKWARD + "，_`":
        expected = charset.contains(chars, ord(char))
        assert llama_cpp.accepts(grammar.text, literal * 2 + char) == expected
        assert grammar.accepts(literal * 2 + char) == expected


def test_what_does_not_print_is_escaped_wherever_all_engines_take_an_escape():
    text = "".join(map(chr, [*range(1, 0x100), *range(0x1000, 0xD800), *range(0xE000, 0x10000)]))
    grammar = Grammar.from_rules({"root": seq(text, Chars(charset.of(text[::3])))})
    assert grammar.text.removesuffix("\n").isprintable()
    assert Grammar(grammar.text).accepts(text + text[::3][-1])
    assert Grammar.from_rules({"root": Text("é｜漢▁😀\u200b")}).text == 'root ::= "é｜漢▁😀\\u200B"\n'


@pytest.mark.parametrize(("low", "high"), [(0, 2000), (3, 10_000), (2000, 2000), (2500, None), (1999, 4001)])
def test_large_counts_keep_their_bounds(low, high):
    grammar = Grammar.from_rules(read(f'root ::= ("a" | "bc"){{{low},{high or ""}}} "."'))
    for times in {low - 1, low, low + 1000, (high or 3000), (high or 3000) + 1} - {-1}:
        expected = low <= times <= (high or times)
        assert llama_cpp.accepts(grammar.text, "a" * times + ".") == expected
        assert grammar.accepts("a" * times + ".") == expected


@pytest.mark.parametrize(
    "body",
    [
        f'"a"{{0,{limits.REPEAT_COUNT}}}',
        f'"a"{{{limits.REPEAT_COUNT}}}',
        "(!<[5]>){0,32000} <[5]>",
        '("a"{0,50} "b"){0,50}',
        '("a"{0,1500} "b"{0,600} "c")?',
        '("a"{1999,} "b")*',
        '(("a"{0,1998} "b")+ "c")?',
        '("a"{2,1999}){2,1999}',
        '("a" | "")*',
        '""?',
        'a_b\na_b ::= "a"',
    ],
)
def test_what_llama_cpp_cannot_take_is_rewritten(body):
    assert llama_cpp.loads(Grammar.from_gbnf(f"root ::= {body}").text)


def test_a_class_that_excludes_nul_says_so_for_engines_that_can_generate_it():
    assert rewritten(r'root ::= [^"\x00-\x1F] [^"]') == 'root ::= [^\\x00-\\x1F"] [^"]\n'


@pytest.mark.parametrize("gap", ["\n  ", " # left\n\t", '\n| "aft"\n', "\r\n\r\n# right\r\n"])
def test_a_bar_may_begin_a_line(gap):
    grammar = Grammar.from_gbnf(f'root ::= "port"{gap}| side\nside ::= "starboard"\n')
    assert grammar.accepts("starboard") and grammar.accepts("port")
    assert not any(line.lstrip().startswith("|") for line in grammar.text.splitlines())  # As llama.cpp needs.


def test_an_empty_choice_in_a_loop_is_left_out():
    grammar = Grammar.from_gbnf('root ::= "x" ("" | "y")*\n')
    assert grammar.accepts("xyy") and '""' not in grammar.text


def test_a_token_that_only_an_unused_rule_names_stays_named():
    assert "<[7]>" in Grammar.from_gbnf("root ::= [^a]*\nnot_text ::= <[7]>\n").text
