"""Masks, judged by llama.cpp, and by taking each token on its own."""

import random

import numpy as np
import pytest

from peg import limits
from peg.gbnf import stacks
from peg.gbnf.analysis import callees_first, shallow
from peg.gbnf.portable import portable
from peg.gbnf.read import read
from peg.gbnf.write import write, written_rules
from peg.grammar import Grammar
from peg.sampling import Matcher, frontiers, plain, walker
from peg.sampling.index import index_of
from peg.vocabulary import Vocabulary
from tests.support.random_grammars import random_rules
from tests.support.walks import END, MARKERS, small_vocabulary, spell, walk

VOCABULARY = small_vocabulary()
CHAR = r'char ::= [^"\\\x00-\x1F] | "\\" (["\\/bfnrt] | "u" [0-9a-fA-F]{4})'
GRAMMARS = {
    "json": rf"""root ::= "[" (root (", " root)*)? "]" | "\"" char* "\"" | [0-9]+ | "true"
        {CHAR}""",
    "bounded strings": rf"""root ::= ("\"" char{{0,45}} "\"" ","?)+
        {CHAR}""",
    "least length": rf"""root ::= ("\"" char{{35,50}} "\"")+
        {CHAR}""",
    "bounded lines": r'root ::= ([^\n]{3,20} "\n")+',
    "bounded words": 'root ::= ([a-zé]{1,3} " "){2,40} "."',
    "exact length": 'root ::= [^"]{33} "東" .{2}',
    "delimiter": """root ::= ac ac
        ac ::= [<] a1 | [^<] ac
        a1 ::= [t] a2 | [<] a1 | [^<t] ac
        a2 ::= [>] | [<] a1 | [^<>] ac""",
    "beyond ASCII": r'root ::= ([\x01-｛｝-\U0010FFFF]* "｜" [à-ÿ一-龥😀-😎]+ | "東京，")+',
    "keys": r"""root ::= "{" space (member ("," space member){0,3})? "}"
        member ::= ("\"name\":" | "\"n\":" | "\"city\":") space (root | "-"? [0-9]{1,4} | "\"Z" [uü] "rich\"")
        space ::= (" " | "\n" [\t ]{0,30})?""",
    "ambiguous": r'root ::= ([^a]* "b" | [^b]{0,5} "a" | "")  [^\n]? "\n"',
}
STALLING = {
    "few letters, many ways": 'root ::= (a a a | "b" root "<")+ "é"?\na ::= [ab]? | "ab" | "ba" | "-"{2,40}',
    "lines": """root ::= line+
        line ::= indent ([a-zA-Z] [^\\r\\n]*)? "\\n"
        indent ::= sp*
        sp ::= " " | " " | " " | "\\t" """,
    "segments": f"""root ::= segment+
        segment ::= up {"o " * 17}
        up ::= [A-Z]
        o ::= "" | [a-z]""",
}
NEARLY_PLAIN = [
    'root ::= [^a] root | "a" second\nsecond ::= [^b] root | "b" "<"',
    'root ::= ([^a] | "a" [^b])* "ab"',
    'root ::= ("a" [^<] | [^a] "b"?)* "<"',
    'root ::= [^é]* "é" | [^"]{0,3}',
    'root ::= (any any)* "<"\nany ::= [^<]',
    'root ::= short "<" | short [^<]* "<" short\nshort ::= [^<] [^<]?',
]
OPEN_OBJECT = Grammar.from_schema(
    {"type": "object", "properties": {"name": {"maxLength": 9}, "n": {"type": "integer"}, "city": {}}},
    closed=False,
)
TERMINALS = {
    "budget": 'root ::= <think> (!</think>){0,35} </think> "a"+',
    "beside characters": 'root ::= (<[5]> "a" | [^x] "b" | !<[1-3,200]> "c" | "<t>")+',
    "after characters": "root ::= [^a]* <tool_call> [^b]{0,4} </tool_call>\nunused ::= <t>",
}


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("name", GRAMMARS)
def test_masks_equal_llama_cpps(name, seed):
    assert walk(Grammar.from_gbnf(GRAMMARS[name]), VOCABULARY, seed, steps=60)


def test_masks_of_random_grammars_equal_llama_cpps():
    outputs = {walk(Grammar.from_rules(random_rules(seed)), VOCABULARY, seed, steps=4) for seed in range(100)}
    assert len(outputs) > 20


@pytest.mark.parametrize(
    ("name", "unambiguous"),
    [
        ("lines", r'root ::= ([ \t]* ([a-zA-Z] [^\r\n]*)? "\n")+'),
        ("segments", "root ::= ([A-Z] [a-z]{0,17})+"),
    ],
)
def test_ambiguity_changes_no_mask(name, unambiguous):
    rng = random.Random(0)
    ambiguous, simple = (
        Matcher(Grammar.from_gbnf(text), VOCABULARY) for text in (STALLING[name], unambiguous)
    )
    for _ in range(300):
        assert np.array_equal(ambiguous.mask(), simple.mask())
        token = rng.choice(np.flatnonzero(simple.mask()[1:])) + 1
        ambiguous.accept(token)
        simple.accept(token)


@pytest.mark.parametrize("name", [*GRAMMARS, *TERMINALS])
def test_a_mask_holds_the_tokens_that_can_be_accepted(name):
    rng = random.Random(0)
    matcher = Matcher(Grammar.from_gbnf({**GRAMMARS, **TERMINALS}[name]), VOCABULARY)
    for _ in range(40):
        allowed = [token for token in range(len(VOCABULARY)) if matcher.allows(token)]
        assert np.flatnonzero(matcher.mask()).tolist() == allowed
        matcher.accept(rng.choice(allowed[1:] or allowed))


@pytest.mark.parametrize("seed", range(5))
def test_token_terminals_equal_llama_cpps(seed):
    grammar = Grammar.from_gbnf("root ::= <think> (<t> | <tool_call> <[4]>){0,4} </think> [^<]+")
    assert walk(grammar, VOCABULARY, seed).startswith(b"<think>")


def masks_of_a_walk(grammar, vocabulary, steps):
    rng, matcher, masks = random.Random(0), Matcher(grammar, vocabulary), []
    for _ in range(steps):
        masks.append(allowed := np.flatnonzero(matcher.mask()).tolist())
        matcher.accept(rng.choice(allowed[1:] or allowed))
    return masks


@pytest.mark.parametrize(
    ("module", "name", "value"),
    [
        (walker, "_MOST_WORK", 10**6),
        (walker, "_MOST_WORK", 30),
        (walker, "_DEEPEST_TAIL_CALL", 0),
        (walker, "_MOST_RETURNS", 1),
        (frontiers, "_LARGE", 40),
        (plain, "_DEEPEST", 5),
        (stacks, "_FEW_STACKS", 2),
        (limits, "SHARED_MASK_CACHE_BYTES", 100_000),
    ],
)
def test_no_threshold_changes_a_mask(module, name, value, monkeypatch):
    texts = [*GRAMMARS.values(), *STALLING.values(), *TERMINALS.values(), *NEARLY_PLAIN]
    texts += [Grammar.from_rules(random_rules(seed)).text for seed in range(40)]
    expected = [masks_of_a_walk(Grammar(text), VOCABULARY, 10) for text in texts]
    monkeypatch.setattr(module, name, value)
    unused = Vocabulary(VOCABULARY.tokens, eos=[END])
    for text, masks in zip(texts, expected, strict=True):
        assert masks_of_a_walk(Grammar(text), unused, 10) == masks, text


def test_the_walker_gives_the_masks_of_the_tables(monkeypatch):
    texts = [*GRAMMARS.values(), *STALLING.values(), *TERMINALS.values(), *NEARLY_PLAIN]
    texts += [Grammar.from_rules(random_rules(seed)).text for seed in range(60)]
    texts += [automaton_of_wide_classes(random.Random(seed)) for seed in range(60)]
    walked = [masks_of_a_walk(Grammar(text), VOCABULARY, 12) for text in texts]
    monkeypatch.setattr(walker.Walker, "mask", lambda self, stacks: None)
    unused = Vocabulary(VOCABULARY.tokens, eos=[END])
    for text, masks in zip(texts, walked, strict=True):
        assert masks_of_a_walk(Grammar(text), unused, 12) == masks, text


def automaton_of_wide_classes(rng):
    """Rules that take nearly any text, with a few traps that lie several characters deep."""

    def way_on():
        return rng.choices(
            [f"s{rng.randrange(4)}", f"(s{rng.randrange(4)} | [a-z])", '"b" s0', '"<"'], [9, 1, 1, 1]
        )[0]

    states = [f"s{n} ::= [^abé] {way_on()} | [a] {way_on()} | [bé] {way_on()} | [\\n]" for n in range(4)]
    return "\n".join(['root ::= s0 "x" s1?', *states])


@pytest.mark.parametrize("seed", range(3))
def test_masks_of_an_open_object_equal_llama_cpps(seed):
    lead = spell(VOCABULARY, '{"n": 1, "nam": "é\\n", "name": "ab", "\\u00e9": [], "cit')
    assert walk(OPEN_OBJECT, VOCABULARY, seed, steps=20, lead=lead[: len(lead) // (seed + 1)])


@pytest.mark.parametrize(
    ("grammar", "lead", "text"),
    [(OPEN_OBJECT, '{"', "names"), (Grammar.from_gbnf(GRAMMARS["delimiter"]), "", "a<t<b")],
    ids=["key", "free text"],
)
def test_plain_tokens_are_not_tried_where_all_fit(grammar, lead, text, monkeypatch):
    vocabulary = Vocabulary(VOCABULARY.tokens, eos=[END])
    matcher = Matcher(grammar, vocabulary)
    monkeypatch.delattr(index_of(vocabulary).whole, "root")
    for token in spell(vocabulary, lead):
        matcher.accept(token)
    for token in spell(vocabulary, text):
        assert matcher.mask()[vocabulary.id_of("ab" * 8)]
        matcher.accept(token)


def test_rules_give_the_same_masks_simplified_or_not():
    texts = [
        write(written_rules(portable({name: rules[name] for name in callees_first(["root"], references)})))
        for rules, references in map(shallow, map(random_rules, range(60)))
    ]
    texts += [
        'root ::= ("a" endless | "b")+\nendless ::= "a" endless',
        r'root ::= ("a" [^\x00-\U0010FFFF] | "é" [\x00] | "<" "\uD800" | "b")+',
        'root ::= ("a"{0} "b"{1} | "a"?{2,3} "<")+',
        'root ::= (x | y | x)+\nx ::= z\ny ::= "a" none "b"\nz ::= "a" ("" "b")\nnone ::= ""',
    ]
    for text in texts:
        given, simplified = Grammar(text), Grammar.from_rules(read(text))
        assert masks_of_a_walk(given, VOCABULARY, 6) == masks_of_a_walk(simplified, VOCABULARY, 6), text


def test_masks_do_not_depend_on_what_was_cached_before():
    shared = Vocabulary(VOCABULARY.tokens, eos=[END])
    for text in GRAMMARS.values():
        grammar, rng = Grammar.from_gbnf(text), random.Random(1)
        earlier = Matcher(grammar, shared)
        for _ in range(20):
            earlier.accept(rng.choice(np.flatnonzero(earlier.mask())))
        unused = Vocabulary(VOCABULARY.tokens, eos=[END])
        assert masks_of_a_walk(grammar, shared, 20) == masks_of_a_walk(Grammar(text), unused, 20), text


def test_narrow_masks_of_a_large_vocabulary():
    vocabulary = Vocabulary([b"", *(b"%d" % number for number in range(70_000)), b"12"], eos=[0])
    matcher = Matcher(Grammar.from_gbnf('root ::= ("12" | "69999")?'), vocabulary)
    spelled = [vocabulary.tokens[token] for token in np.flatnonzero(matcher.mask())]
    assert spelled == [b"", b"1", b"6", b"12", b"69", b"699", b"6999", b"69999", b"12"]
    assert matcher.mask().shape == (len(vocabulary),)
    assert not matcher.mask().flags.writeable


def test_a_named_token_matches_no_characters_but_its_spelling_does():
    matcher = Matcher(Grammar.from_gbnf("root ::= .* <think> .*\nunused ::= <t>"), VOCABULARY)
    assert [matcher.allows(MARKERS.index(m)) for m in ("<think>", "<t>", "</think>")] == [True, False, True]
    for token in spell(VOCABULARY, "<t><think>"):
        matcher.accept(token)
    assert not matcher.can_end


@pytest.mark.parametrize("budget", [0, 1, 200, 2502])
def test_a_budget_counts_tokens_even_inside_a_character(budget):
    grammar = Grammar.from_rules(read(f"root ::= (!</think>){{0,{budget}}} </think>"))
    matcher = Matcher(grammar, VOCABULARY)
    for token in (spell(VOCABULARY, "東a") * budget)[:budget]:
        assert matcher.mask()[token]
        matcher.accept(token)
    assert np.flatnonzero(matcher.mask()).tolist() == [MARKERS.index("</think>")]


def test_negated_terminals_keep_characters_whole():
    matcher = Matcher(Grammar.from_gbnf("root ::= (!</think>)* </think>?"), VOCABULARY)
    first, second, third, letter = spell(VOCABULARY, "東a")
    watched = [first, second, letter, MARKERS.index("</think>"), END]
    between, inside = [True, False, True, True, True], [False, True, False, False, False]
    for token, expected in [(letter, between), (first, inside), (second, inside), (third, between)]:
        matcher.accept(token)
        assert matcher.mask()[watched].tolist() == expected


def test_empty_repeated_and_ill_formed_tokens():
    tokens = [
        b"a",
        b"",
        b"a",
        b"a\0",
        b"\xed\xa0",
        b"\xc0\x80",
        b"\xf4\x90",
        b"\xe0\x80",
        b"\xf4\x8f",
        b"\x80",
    ]
    for text in ("root ::= .*", r"root ::= ([a-z] | [\x80-\U0010FFFE])*"):
        mask = Matcher(Grammar.from_gbnf(text), Vocabulary(tokens)).mask()
        assert [tokens[token] for token in np.flatnonzero(mask)] == [b"a", b"a", b"\xf4\x8f"]
