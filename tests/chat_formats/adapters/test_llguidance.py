"""`to_lark`, with llguidance itself as the judge."""

import functools
import itertools
import pickle
import random
import re

import pytest

import chat_formats
import peg
from chat_formats.adapters.llguidance import to_lark
from peg.base.expressions import Text, Token, seq
from peg.gbnf.simplify import substitute
from peg.sampling import Matcher
from tests.support import outside, real_model
from tests.support.random_grammars import LETTERS, random_rules
from tests.support.replies import REPLIES, SAID, THOUGHT, TOOLS
from tests.support.slow import slow_except

llguidance = outside.module("llguidance")

END = 256
BYTES = [bytes([byte]) for byte in range(END)] + [b"<|no more|>"]
WORDS = [
    "`",
    " `",
    "``",
    "`\n",
    "\n\n",
    " a",
    "ab",
    "</",
    "><",
    '",',
    '"}',
    '":',
    "é",
    "12",
    "},{",
    "]}",
    "\\n",
]
TEXT = {"type": "string"}
PROPERTIES = {
    "a": TEXT | {"minLength": 1},
    "ab": {"type": "array", "items": TEXT | {"maxLength": 2500}, "maxItems": 3},
    "at": TEXT | {"format": "date"},
    "free": {"type": "object"},
    "tree": {"$ref": "#/$defs/tree"},
}
TREE = {"type": "object", "properties": {"n": {"enum": [1, 12, "x"]}, "more": {"$ref": "#/$defs/tree"}}}
RICH = {"name": "note", "parameters": {"type": "object", "properties": PROPERTIES, "$defs": {"tree": TREE}}}


@functools.cache
def tokenizer_of(vocabulary):
    class Tokenizer:
        tokens, special_token_ids = [*vocabulary.tokens], sorted(vocabulary.special)
        eos_token_id, bos_token_id = END, None

        def __call__(self, text):
            return list(text if isinstance(text, bytes) else text.encode())

    return llguidance.LLTokenizer(llguidance.TokenizerWrapper(Tokenizer()))


def vocabulary_of(words=(), markers=()):
    """Each byte, the end, the markers as special tokens, and the words."""
    tokens = [*BYTES, *map(str.encode, [*markers, *words])]
    return peg.Vocabulary(tokens, special=range(END, END + 1 + len(markers)), eos=END)


ONLY_BYTES = vocabulary_of()


def loaded(source, vocabulary=ONLY_BYTES):
    matcher = llguidance.LLMatcher(
        tokenizer_of(vocabulary), llguidance.grammar_from("gbnf", source), log_level=0
    )
    assert not matcher.is_error(), matcher.get_error()
    return matcher


def in_llguidance(source):
    start = loaded(source)

    def accepts(text):
        matcher, tokens = start.deep_copy(), list(text.encode())
        return matcher.try_consume_tokens(tokens) == len(tokens) and matcher.is_accepting()

    return accepts


def compare_masks(grammar, vocabulary, choose, walks):
    """Walks the grammar with both engines. `choose` picks a token of the mask, given the bytes so far."""
    # Where only one text can follow, llguidance would otherwise allow only its usual tokens.
    start = loaded(to_lark(grammar, vocabulary).replace("{}", '{"no_forcing": true}', 1), vocabulary)
    # No text matches a special token there, and "any other token" need not be UTF-8.
    unnamed = {token for token in vocabulary.special - {END} if f"<[{token}]>" not in grammar.text}
    compared = set(range(len(vocabulary.tokens))) - unnamed
    compared -= {0, *range(0x80, END)} if "!<[" in grammar.text else set()
    for _ in range(walks):
        theirs, ours, written = start.deep_copy(), Matcher(grammar, vocabulary), b""
        while True:
            masks = ours.mask(), theirs.compute_logit_bias()
            allowed, found = (
                compared.intersection(itertools.compress(itertools.count(), it)) for it in masks
            )
            assert found == allowed, (written, theirs.get_error())
            if (token := choose(sorted(allowed - {END}), written)) is None:
                break
            ours.accept(token)
            theirs.consume_token(token)
            written += vocabulary.tokens[token]


@pytest.mark.parametrize("has_tokens", [False, True])
@pytest.mark.parametrize("name", slow_except([*REPLIES], "qwen3", "gemma4", "glm-4.7", "minimax-m3"))
def test_the_masks_are_those_of_the_grammar(name, has_tokens):
    rng, chat_format = random.Random(name), chat_formats.get(name)
    markers = chat_format.parser(TOOLS).markers
    reply = REPLIES[name].replace(THOUGHT, "Is `a` < `b`?").replace(SAID, "See `x`.")
    cuts = [reply[at : at + rng.randint(2, 6)] for at in range(len(reply) - 1)]
    vocabulary = vocabulary_of(dict.fromkeys([*WORDS, *cuts]), markers if has_tokens else ())
    parser = functools.partial(chat_format.parser, vocabulary=vocabulary if has_tokens else None)

    def along_the_reply(allowed, written):
        rest = reply.encode()[len(written) :]
        fitting = [token for token in allowed if rest.startswith(vocabulary.tokens[token])]
        marker = next((token for token in fitting if token in vocabulary.special), None)
        return marker or (rng.choice(fitting) if fitting else None)

    signs = {*vocabulary.special, *b'`"[]{},:<>\n'}

    def at_random(allowed, written):
        """Prefers the tokens that end a value or begin one."""
        pool = sorted(signs.intersection(allowed)) if rng.random() < 0.6 else ()
        return rng.choice(pool or allowed) if allowed and len(written) < 250 else None

    grammar = parser([*TOOLS, RICH], mend=True).grammar()
    compare_masks(grammar, vocabulary, along_the_reply, 1)
    compare_masks(grammar, vocabulary, at_random, 1)
    compare_masks(parser([RICH], "required", start="answer").grammar(), vocabulary, at_random, 4)


def test_the_masks_are_those_of_random_grammars_with_tokens():
    def with_token(leaf):
        return seq(*(Token(257) if it == "é" else it for it in leaf.text)) if isinstance(leaf, Text) else leaf

    def at_random(allowed, written):
        pool = [token for token in allowed if token in (*b"ab",) or token > END] if len(written) < 9 else []
        return rng.choice(pool) if pool else None

    vocabulary, rng = vocabulary_of(["ab", "ba", "aa", "bab"], ["<t>"]), random.Random(0)
    for seed in range(200):
        rules = {name: substitute(body, with_token) for name, body in random_rules(seed).items()}
        compare_masks(peg.Grammar.from_rules(rules, named=[Token(257)]), vocabulary, at_random, 4)


@pytest.mark.parametrize(
    "name", ["qwen3", "qwen3.5", "glm-4.7", "gemma4", "gpt-oss", "kimi-k3", "minimax-m3"]
)
@pytest.mark.slow
def test_many_tools_and_a_long_value_stay_within_the_limits(name):
    chat_format = chat_formats.get(name)
    markers = chat_format.parser(TOOLS).markers
    vocabulary = vocabulary_of(markers=markers)
    properties = ({**PROPERTIES, "a": TEXT | {"maxLength": 280 * n}, f"a{n}": TEXT} for n in range(1, 120))
    schemas = ({"properties": it, "$defs": {"tree": TREE}} for it in properties)
    tools = [{"name": f"note{n}", "parameters": schema} for n, schema in enumerate(schemas)]
    grammar = chat_format.parser([*tools, TOOLS[0]], vocabulary=vocabulary).grammar()
    matcher = loaded(to_lark(grammar), vocabulary)
    pattern = "|".join(map(re.escape, sorted(markers, key=len, reverse=True))) or "(?!)"
    for piece in re.split(f"({pattern})", REPLIES[name].replace("Oslo", "Oslo" * 1000)):
        tokens = [vocabulary.id_of(piece)] if piece in markers else list(piece.encode())
        assert matcher.consume_tokens(tokens), matcher.get_error()
    assert matcher.is_accepting()


@pytest.mark.parametrize("most", [2000, 2001, 3500])
def test_a_large_count_is_written_whole(most):
    lark = to_lark(peg.Grammar.from_schema(TEXT | {"maxLength": most}))
    assert f"{{0,{most}}}" in lark
    assert [in_llguidance(lark)(f'"{"a" * size}"') for size in (most, most + 1)] == [True, False]


def test_text_that_may_be_anything_is_one_repetition():
    lark = to_lark(peg.Grammar.from_gbnf('root ::= "" | [a] more | [^a] root\nmore ::= "" | [^\\x00] root'))
    assert "|" not in lark


def test_the_text_depends_only_on_the_grammar():
    grammar = chat_formats.get("qwen3.5").parser([RICH]).grammar()
    assert to_lark(grammar) == to_lark(grammar) == to_lark(pickle.loads(pickle.dumps(grammar)))


def test_to_lark_keeps_the_language_of_random_grammars(monkeypatch):
    monkeypatch.setattr(peg.limits, "LLGUIDANCE_NESTING", 12)
    texts = ["".join(letters) for size in range(4) for letters in itertools.product(LETTERS, repeat=size)]
    for seed in range(100):
        grammar = peg.Grammar.from_rules(random_rules(seed))
        assert list(filter(in_llguidance(to_lark(grammar)), texts)) == list(filter(grammar.accepts, texts)), (
            seed
        )


def test_to_lark_takes_hand_written_groups_around_a_token():
    grammar = peg.Grammar.from_gbnf('root ::= ("a" ("c" | <[257]>)) "b"')
    matcher = loaded(to_lark(grammar), vocabulary_of(markers=["<t>"]))
    assert matcher.deep_copy().try_consume_tokens([*b"b"]) == 0
    assert matcher.consume_tokens([ord("a"), 257, ord("b")]) and matcher.is_accepting()


def test_to_lark_writes_any_character():
    text = "".join(map(chr, range(1, 0x100))) + "\u2028\U0010ffff"
    p = peg.Builder()
    assert in_llguidance(to_lark(p.build(p.literal(text) + p.rest()).grammar()))(text * 2)


def test_what_no_engine_can_generate_is_left_out():
    accepts = in_llguidance(
        to_lark(peg.Grammar.from_gbnf(r'root ::= "a" ("\uD800" | "\x00" | [\x00] | "b")'))
    )
    assert accepts("ab") and not accepts("a\0")


def test_to_lark_bounds_nesting():
    accepts, levels = in_llguidance(to_lark(peg.Grammar.from_schema(True))), peg.limits.LLGUIDANCE_NESTING
    assert accepts("[" * levels + "1" + "]" * levels)
    assert accepts('{"a": ' * levels + "1" + "}" * levels)
    assert not accepts("[" * levels * 2 + "]" * levels * 2)


def test_to_lark_refuses_what_llguidance_cannot_run(monkeypatch):
    parser = chat_formats.get("hermes").parser(TOOLS)
    with pytest.raises(peg.Error, match="not lazy"):
        to_lark(parser.grammar(lazy=True))
    with pytest.raises(peg.Error, match="one id"):
        to_lark(peg.Grammar.from_gbnf("root ::= <think>"))
    monkeypatch.setattr(peg.limits, "LLGUIDANCE_PARTS", 10)
    with pytest.raises(peg.Error, match="more than 10 parts"):
        to_lark(parser.grammar())


@pytest.mark.parametrize("name", ["qwen3", "qwen3-coder", "gpt-oss"])
@pytest.mark.slow
def test_llguidance_masks_a_long_reply_on_a_real_vocabulary(name):
    tokenizer = real_tokenizer()
    grammar = to_lark(chat_formats.get(name).parser(TOOLS).grammar())
    matcher = llguidance.LLMatcher(tokenizer, llguidance.grammar_from("gbnf", grammar), log_level=0)
    reply = REPLIES[name].replace(THOUGHT, THOUGHT * 500).replace(SAID, SAID * 500)
    for token in tokenizer.tokenize_str(reply):
        assert matcher.compute_bitmask()[token // 8] >> token % 8 & 1, matcher.get_error()
        matcher.consume_token(token)
    assert matcher.is_accepting()


@functools.cache
def real_tokenizer():
    return llguidance.LLTokenizer((real_model.folder() / "tokenizer.json").read_text("utf-8"), eos_token=2)
