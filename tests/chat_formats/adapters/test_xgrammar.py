"""`to_structural_tag`, with xgrammar itself as the judge."""

import json
import pickle
import random
import re

import numpy as np
import pytest

import chat_formats
import peg
from chat_formats.adapters.xgrammar import to_structural_tag
from peg.sampling import Matcher
from tests.support import outside
from tests.support.awkward_tools import STRING, tool
from tests.support.random_grammars import LETTERS, random_rules
from tests.support.replies import REPLIES, SAID, THOUGHT, TOOLS
from tests.support.slow import slow_except

xgrammar = outside.module("xgrammar")

BOUNDED = {
    "some": STRING | {"minLength": 2},
    "few": STRING | {"maxLength": 20},
    "many": STRING | {"minLength": 1, "maxLength": 45},
    "word": STRING | {"pattern": "^[a-z]{3,30}$"},
    "line": STRING | {"pattern": r"^\S+@.*$"},
    "list": {"type": "array", "items": {"type": "boolean"}, "maxItems": 18},
    "long": STRING | {"minLength": 6},
    "free": {"type": "object"},
}
NOTE = tool("note", BOUNDED, ["some", "many"])
PROSE = 'Is a < b, or `a` <= "b"?\n```xml\n</é> ==== =\\n x'


class Engines:
    """xgrammar and our matcher, on a vocabulary of the characters and pieces of some texts."""

    def __init__(self, texts, rng):
        data = [text.encode() for text in texts]
        sizes = (2, 3, 5, 8, 13, 18, 25)
        cuts = [text[at : at + rng.choice(sizes)] for text in data for at in range(len(text))]
        spliced = [rng.choice(cuts) + rng.choice(cuts) for _ in range(200)]
        pieces = {piece.decode(errors="ignore").encode() for piece in [*cuts, *spliced]} - {b""}
        pieces |= {start + part for start in (b"a", b" ", b"ab", b"<a") for part in (b"\xc3", b"\xe4\xb8")}
        singles = {*map(str.encode, "".join([*texts, *map(chr, range(1, 128))])), b"\xc3", b"\xa9"}
        self.tokens = [b"\xff"]  # It ends a reply, and is no text.
        for piece in sorted(pieces | singles):
            # With any grammar, xgrammar mistakes a token that contains the previous one for one that begins
            # with it. So such tokens are left out.
            starts = (self.tokens[-1][:size] for size in range(1, len(self.tokens[-1]) + 1))
            if not any(start in piece and not piece.startswith(start) for start in starts):
                self.tokens.append(piece)
        self.vocabulary, self.rng = peg.Vocabulary(self.tokens, special=[0], eos=0), rng
        # One compiler serves all grammars, as in a server, so what it has cached is judged too.
        self.compiler = xgrammar.GrammarCompiler(
            xgrammar.TokenizerInfo(self.tokens, stop_token_ids=[0]), max_threads=1
        )

    def compare(self, grammar, texts):
        """Follows each text for as long as the grammar does, in random tokens, and compares each mask."""
        compiled = self.compiler.compile_structural_tag(json.dumps(to_structural_tag(grammar)))
        bits = xgrammar.allocate_token_bitmask(1, len(self.tokens))
        for text in texts:
            ours, theirs, rest = (
                Matcher(grammar, self.vocabulary),
                xgrammar.GrammarMatcher(compiled),
                text.encode(),
            )
            while True:
                theirs.fill_next_token_bitmask(bits)
                mask = np.unpackbits(bits.numpy().view(np.uint8), bitorder="little")[: len(self.tokens)]
                wrong = [self.tokens[token] for token in np.flatnonzero(mask != ours.mask())]
                assert not wrong, text.encode().removesuffix(rest)
                fitting = [
                    token for token in np.flatnonzero(mask).tolist() if rest.startswith(self.tokens[token])
                ]
                if not fitting:
                    break
                token = min(self.rng.choices(fitting, k=2), key=lambda each: len(self.tokens[each]))
                ours.accept(token)
                assert theirs.accept_token(token)
                rest = rest[len(self.tokens[token]) :]


def with_near_misses(text, markers, rng):
    """The text with prose, markers and their beginnings put in, at letters that a value or prose may hold."""
    extras = [PROSE, "a" * 19, *(f"`{marker}`" for marker in markers)]
    extras += [marker[: rng.randrange(len(marker) + 1)] + rng.choice(["", " ", "\n<"]) for marker in markers]
    return re.sub(f"{THOUGHT}|{SAID}|Oslo", lambda _: "".join(rng.choices(extras, k=3)), text)


@pytest.mark.parametrize("name", slow_except([*REPLIES], "qwen3", "qwen3.5", "gemma4"))
def test_the_masks_are_those_of_the_grammar(name):
    rng, chat_format = random.Random(name), chat_formats.get(name)
    parser, forced = chat_format.parser(TOOLS, mend=True), chat_format.parser([NOTE], "required")
    markers = [*parser.markers, *re.findall(r"</?[^<>]+>\s*<?[^<>]{0,12}", REPLIES[name]), "<"]
    replies = [REPLIES[name], *(with_near_misses(REPLIES[name], markers, rng) for _ in range(4))]
    samples = [forced.grammar().sample(rng)[:400] for _ in range(4)]
    engines = Engines([*replies, *samples], rng)
    engines.compare(parser.grammar(), replies)
    engines.compare(forced.grammar(), samples)


@pytest.mark.parametrize("name", ["hermes", "qwen3-coder"])
@pytest.mark.parametrize("key", slow_except(["some", "long", "few", "many", "word", "line"], "some", "many"))
def test_the_masks_keep_to_a_bound_up_to_its_last_character(name, key):
    rng = random.Random(key)
    grammar = chat_formats.get(name).parser([tool("f", {key: BOUNDED[key]}, [])], "required").grammar()
    values = [(filler * 50)[:size] for filler in ("ab", 'a@é"\n<b ') for size in (1, 2, 19, 20, 30, 45, 46)]
    calls = [
        json.dumps({"name": "f", "arguments": {key: value}}, ensure_ascii=False)
        if name == "hermes"
        else f"<function=f>\n<parameter={key}>\n{value}\n</parameter>\n</function>"
        for value in values
    ]
    replies = [f"<tool_call>\n{call}\n</tool_call>" for call in calls]
    assert any(map(grammar.accepts, replies))
    Engines(replies, rng).compare(grammar, replies)


@pytest.mark.parametrize(
    "gbnf",
    [
        r'root ::= "\"" [^"\\]* ("\\" ["n] [^"\\]*)* "\""',
        'root ::= text ([a] | "") [b]*\ntext ::= "\\"" char char* "\\""\nchar ::= [^"\\\\] | "\\\\n"',
        'root ::= (text "b"?)+ "."\ntext ::= "\\"" [^"\\\\]* ("\\\\n" [^"\\\\]*)* "\\""',
        'root ::= [^a] root | [a] Next | ""\nNext ::= [^ab] root | [a] Next',
        'root ::= first "a"\nfirst ::= [^a] second | [a] "b"\nsecond ::= [^b] third | ""\nthird ::= [b]?',
        r'root ::= [a-z]{17,40} "b" [ ]{0,17} ("a" "b"?){18,20}',
        'root ::= [a-z ]{0,30} "."',
        'root ::= [a-z ]{5,30} "é"',
        'root ::= char char char char* "."\nchar ::= [a-z ] | "!?"',
        'root ::= [^<一-鿿] root | [<] x | ""\nx ::= [^a一-鿿] root | [a] y\ny ::= [^b一-鿿] root | ""',
        r'root ::= [^"]{0,2100} "\""',
        "root ::= " + " | ".join(f'"<parameter={key}>" [ab]* "</parameter>"' for key in ["", *"abcdefgh"]),
    ],
)
def test_the_masks_are_those_of_a_grammar_from_elsewhere(gbnf):
    rng, grammar = random.Random(0), peg.Grammar.from_gbnf(gbnf)
    texts = [grammar.sample(rng)[:120] for _ in range(12)]
    Engines([*texts, 'a"ab"b"\\n".', "ab" * 20], rng).compare(grammar, texts)


def test_the_masks_are_those_of_random_grammars():
    rng = random.Random(0)
    engines = Engines(["".join(rng.choices(LETTERS, k=60))], rng)
    for seed in range(100):
        grammar = peg.Grammar.from_rules(random_rules(seed))
        engines.compare(grammar, [grammar.sample(rng)[:20] for _ in range(3)])


@pytest.mark.parametrize("least", [0, 1, 40])
@pytest.mark.parametrize("most", [41, 48, 255, 256, 257, 2001, 4113])
def test_a_count_is_exact(least, most):
    grammar = peg.Grammar.from_schema(STRING | {"minLength": least, "maxLength": most})
    compiled = xgrammar.GrammarCompiler(xgrammar.TokenizerInfo([])).compile_grammar(ebnf_of(grammar))
    for size in {max(least - 1, 0), least, most - 25, most - 24, most - 23, most, most + 1}:
        text = json.dumps(("a\n" * size)[:size])
        assert xgrammar.GrammarMatcher(compiled).accept_string(text) == (least <= size <= most)


def ebnf_of(grammar):
    return to_structural_tag(grammar)["format"]["grammar"]


@pytest.mark.parametrize("name", ["qwen3", "qwen3.5", "glm-4.7", "deepseek-v3.2"])
def test_few_rules_read_nearly_any_character_themselves(name):
    """Each such rule costs the engine a pass through its vocabulary, so no marker or bound may add many."""
    tools = [
        tool(f"f{n}", {"a": STRING | {"minLength": n % 3, "maxLength": 50 * n}, "b": STRING}, [])
        for n in range(1, 20)
    ]
    rules = [
        line.partition(" (=")[0]
        for line in ebnf_of(chat_formats.get(name).parser(tools, mend=True).grammar()).splitlines()
    ]
    assert sum("[^" in rule or "\U0010ffff" in rule for rule in rules) < 25


def test_the_tag_depends_only_on_the_grammar():
    grammar = chat_formats.get("qwen3.5").parser([NOTE]).grammar()
    assert ebnf_of(grammar) == ebnf_of(pickle.loads(pickle.dumps(grammar)))
