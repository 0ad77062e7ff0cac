"""Written literals and classes mean the same to xgrammar and llguidance."""

import random

import pytest

from peg.base import charset
from peg.base.expressions import Chars, Repeat, Text, seq
from peg.grammar import Grammar
from tests.peg.gbnf.test_gbnf import AWKWARD
from tests.support import outside

TOKENS = [bytes([byte]) for byte in range(256)] + [b"<|end|>"]
END = 256


class ByteTokenizer:
    tokens, eos_token_id, bos_token_id, special_token_ids = TOKENS, END, None, (END,)

    def __call__(self, text):
        return list(text if isinstance(text, bytes) else text.encode())


def xgrammar_judge(gbnf):
    xgr = outside.module("xgrammar")
    compiled = xgr.GrammarCompiler(xgr.TokenizerInfo(TOKENS, stop_token_ids=[END])).compile_grammar(gbnf)
    return lambda text: all(map(xgr.GrammarMatcher(compiled).accept_token, [*text.encode(), END]))


def llguidance_judge(gbnf):
    llg = outside.module("llguidance")
    tokenizer = llg.LLTokenizer(llg.TokenizerWrapper(ByteTokenizer()), slices=[])
    matcher = llg.LLMatcher(tokenizer, llg.grammar_from("gbnf", gbnf), log_level=0)
    return lambda text: (copy := matcher.deep_copy()).consume_tokens([*text.encode()]) and copy.is_accepting()


@pytest.mark.parametrize("judge_of", [xgrammar_judge, llguidance_judge])
def test_literals_and_classes(judge_of):
    for seed in range(80):
        rng = random.Random(seed)
        literal = "".join(rng.choices(AWKWARD, k=rng.randint(1, 4)))
        chars = charset.of(rng.sample(AWKWARD, rng.randint(1, 5)))
        chars = charset.complement(chars) if seed % 2 else chars
        gbnf = Grammar.from_rules({"root": seq(Repeat(Text(literal), 2, 2), Chars(chars))}).text
        accepts = judge_of(gbnf)
        for char in AWKWARD + "，_`":
            assert accepts(literal * 2 + char) == charset.contains(chars, ord(char)), (gbnf, char)
