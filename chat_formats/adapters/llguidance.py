"""Writes a grammar in Lark notation, which is llguidance's own.

llguidance reads GBNF too, but cuts it into greedy lexemes, so it refuses some text that the grammar allows.
Its parser also runs out of items in free text, which GBNF can only write as recursive rules. A lexeme that
only a token or the end can follow has neither fault. So the whole grammar becomes one regular expression or,
if it has token terminals, one for each stretch of text between them.
"""

from functools import lru_cache

import orjson

import peg
from peg.base.charset import CharSet
from peg.base.collector import collector_paused
from peg.base.expressions import Alt, Chars, Expr, Ref, Repeat, Seq, Text, Token
from peg.errors import GrammarError
from peg.gbnf.portable import with_whole_count
from peg.gbnf.regular import without_recursion
from peg.gbnf.simplify import is_writable, writable
from peg.gbnf.stretches import stretches
from peg.grammar import portable_rules_of
from peg.parsing.patterns import count

__all__ = ["to_lark"]

_MARK = "\0"
"""Encloses a placeholder that `to_lark` replaces by a name. No literal holds it, since JSON escapes it."""

_ENDS = "$ends"  # The placeholder for the ids of the end tokens.
_NOTHING = _MARK + r"/[^\x00-\x{10FFFF}]/" + _MARK
_SHORT_COUNTS = {(0, None): "*", (1, None): "+", (0, 1): "? "}  # In Lark, `?` could also begin a name.


@collector_paused()
def to_lark(grammar: peg.Grammar, vocabulary: peg.Vocabulary | None = None) -> str:
    """The grammar as text for `llguidance.grammar_from`, and for the servers that use llguidance.

    If the parser has a vocabulary, give it here too, so that "any other token" is never an end token.
    """
    if grammar.triggers:
        raise GrammarError("llguidance has no triggers, so it needs a grammar that is not lazy")
    steps, texts = stretches({name: rule.body for name, rule in portable_rules_of(grammar).items()})
    rules = steps | without_recursion(texts)
    reached = [next(iter(steps))]
    ends = "".join(f",{token}" for token in sorted(vocabulary.eos)) if vocabulary else ""
    names, lines = {reached[0]: "start", _ENDS: ends}, ["%llguidance {}\n"]
    for key in reached:  # The list grows as it is read. A key is a rule's name, or a character class.
        pieces = _written(with_whole_count(rules[key], rules)).split(_MARK) if key in rules else [key]
        for place in range(1, len(pieces), 2):  # Every second piece is a placeholder.
            if (used := pieces[place]) not in names:
                names[used] = f"{'s' if used in steps else 'T'}{len(names)}"  # Capitals make a lexeme.
                reached.append(used)
            pieces[place] = names[used]
        lines.append(f"{names[key]}:{''.join(pieces)}\n")
    return "".join(lines)


def _written(body: Expr) -> str:
    """A body in Lark notation. It has no needless spaces, which take llguidance as long to read as a name."""
    return "|".join(map(_option, body.options if type(body) is Alt else (body,))) or _NOTHING


def _option(expr: Expr) -> str:
    if type(expr) is Ref:
        return f"{_MARK}{expr.name}{_MARK}"
    if type(expr) is Seq:
        return "".join(map(_option, expr.items)).replace(_MARK * 2, f"{_MARK} {_MARK}")
    match expr:
        case Text(text):
            return _literal(text) if is_writable(text) else _NOTHING
        case Chars(chars):
            return _class(chars)
        case Repeat(item, least, most):
            repeated = f"({_option(item)})" if isinstance(item, Seq | Repeat) else _option(item)
            return repeated + _SHORT_COUNTS.get((least, most), count(least, most))
        case Token(int(token), negated):
            return f"<[^{token}{_MARK}{_ENDS}{_MARK}]>" if negated else f"<[{token}]>"
        case Token():
            raise GrammarError("llguidance needs each token terminal to be one id")
    return f"({_written(expr)})"


def _literal(text: str) -> str:
    return orjson.dumps(text).decode().replace("\x7f", r"\u007f")


@lru_cache(maxsize=1024)
def _class(chars: CharSet) -> str:
    """A character class, as a placeholder for a named lexeme, since llguidance compiles each copy anew."""
    match writable(chars):
        case ():
            return _NOTHING
        case ((low, high),) if low == high:
            return _literal(chr(low))
    spans = "".join(rf"\x{{{low:X}}}-\x{{{high:X}}}" for low, high in writable(chars))
    return f"{_MARK}/[{spans}]/{_MARK}"
