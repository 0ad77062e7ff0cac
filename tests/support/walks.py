"""Seeded walks through a grammar, with every mask compared to llama.cpp's."""

import functools
import random

import numpy as np

from peg.sampling import Matcher
from peg.vocabulary import Vocabulary
from tests.support import llama_cpp

MARKERS = ["<|stop|>", "<think>", "</think>", "<tool_call>", "</tool_call>", "<t>"]
END = 0

_CORPUS = """{"name": "get", "arguments": {"city": "Zürich, 東京，😀｜",
"n": [-1.5e3, true, null]}}
<tool_call>
<function=f>
<parameter=x>
if (a < b) {\n\tSay("Hi\\n\\u00e9\\"");\r\n}\n</parameter>\n</function>
</think>\n\n<t><t>>< <t>abéabba ééb 0123 ","x":"" """
_LONG = ["-" * 30, '"' + "x" * 20, "\\n" * 9, "y" * 17 + '",', "\n" + " " * 24, "é" * 14, "ab" * 8]


@functools.cache
def small_vocabulary():
    """Markers, every byte, and pieces of text cut anywhere, even inside a character."""
    corpus = _CORPUS.encode()
    pieces = [corpus[start : start + size] for size in (2, 3, 4, 7) for start in range(len(corpus))]
    markers = [marker.encode() for marker in MARKERS]
    tokens = [*markers, *(bytes([byte]) for byte in range(256)), *pieces, *(text.encode() for text in _LONG)]
    return Vocabulary(dict.fromkeys(tokens), special=range(len(MARKERS)), eos=[END])


@functools.cache
def engine(vocabulary):
    return llama_cpp.Engine(vocabulary.tokens, sorted(vocabulary.special), min(vocabulary.eos))


def spell(vocabulary, text):
    """Text as ordinary tokens of one byte."""
    return [vocabulary.tokens.index(bytes([byte])) for byte in text.encode()]


def _can_be_completed(text):
    endings = (b"", *(first + b"\x80" * more for first in (b"\x80", b"\xa0") for more in range(3)))
    return any(
        "\0" not in (whole := (text + e).decode(errors="replace")) and "\ufffd" not in whole for e in endings
    )


def _ends_a_character(output, token):
    return len((output + token).decode(errors="ignore")) > len(output.decode(errors="ignore"))


def _runs_into_a_terminal(matcher, vocabulary, token, named):
    matcher = matcher.fork()
    for byte in vocabulary.tokens[token]:
        if any(map(matcher.allows, named)):
            return True
        if not matcher.allows(single := vocabulary.tokens.index(bytes([byte]))):
            return False
        matcher.accept(single)
    return False


def walk(grammar, vocabulary, seed, *, steps=40, lead=()):
    """Takes the tokens of `lead`, then random ones, and gives their bytes.

    Build 9222 may allow more than we do by three faults: it is loose about NUL and ill-formed UTF-8, it lets
    characters match a token that a terminal names, and it lets a token run on into a terminal.
    Under a negated terminal it refuses a token that ends no character, which newer builds allow.
    """
    named = [token for token in sorted(vocabulary.special) if f"<[{token}]>" in grammar.text]
    rng = random.Random(seed)
    ours, theirs = Matcher(grammar, vocabulary), engine(vocabulary).sampler(grammar.text)
    assert theirs, grammar.text
    output, lead = b"", list(lead)
    for _ in range(len(lead) + steps):
        mask = ours.mask()
        if "!<" in grammar.text:
            mask = mask & (theirs.mask() | [_ends_a_character(output, token) for token in vocabulary.tokens])
        for token in np.flatnonzero(mask != theirs.mask()).tolist():
            is_known = (
                not _can_be_completed(output + vocabulary.tokens[token])
                or token in named
                or _runs_into_a_terminal(ours, vocabulary, token, named)
            )
            assert not mask[token] and is_known, (grammar.text, output, vocabulary.tokens[token])
        assert all(mask[token] == ours.can_end for token in vocabulary.eos)
        allowed = [token for token in np.flatnonzero(mask).tolist() if token not in vocabulary.eos]
        assert allowed or ours.can_end
        if not allowed:
            break
        token = lead.pop(0) if lead else rng.choice(allowed)
        ours.accept(token)
        theirs.accept(token)
        output += vocabulary.tokens[token]
    return output
