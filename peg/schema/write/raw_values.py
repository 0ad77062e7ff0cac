"""Keeps a grammar from writing a raw value that a parser would read as something else.

A raw value has no quotes or escapes, so two things can go wrong. A string may hold the text that ends it,
which `raw_string` prevents. And a value may be read with another type: if a schema allows any string or an
integer of at least 10, the string `5` would be read as an integer, and be invalid. `safe_strings` and
`is_readable` prevent that. Their `read_as` is the kinds by which the parser reads the value.
"""

import json
from collections.abc import Iterable, Iterator

from peg.automata import (
    ANYTHING,
    Dfa,
    concat,
    containing,
    from_expression,
    from_pattern,
    from_texts,
    of_length,
    through_first,
)
from peg.automata.budget import CACHED, remembered
from peg.base import charset
from peg.base.expressions import NEVER, Expr, alt, one_of, repeat, seq
from peg.dialect import RawValue
from peg.gbnf.from_automaton import rules_from
from peg.schema.normal.shapes import INTEGER, ONE, UNLIMITED, Boolean, Number, Shapes, String, ValueShape
from peg.schema.typing.kinds import EVERYTHING, Kinds, kind_of
from peg.schema.write.scalars import unwritable
from peg.schema.write.strings import string_literal
from peg.schema.write.values import Values

_SPACE = repeat(one_of(charset.of(" \t\n\r")))

_SPELLINGS = {
    "null": "null|None",
    "boolean": "true|false|True|False",
    "integer": r"-?(0|[1-9]\d*)(\.0+)?",
    "number": r"-?(0|[1-9]\d*)(\.\d+)?([eE][+-]?\d+)?",
    "array": r"\[[\s\S]*\]|\([\s\S]*\)",
    "object": r"\{[\s\S]*\}",
}
_QUOTED = r"""["'][\s\S]*["']"""


def raw_string(values: Values, raw: RawValue, end: Dfa | None, shape: String, safe: Dfa, hint: str) -> Expr:
    """A string of the shape that is in the language `safe`, and then the text that closes it.

    `end` is the language at which a parser ends the string: the closer, with whatever must follow it to show
    that it is one. Without an `end`, the closer alone ends the string.
    """
    closer, safe = raw.after.strip() or raw.after, safe & _allowed(raw.not_first, raw.never)
    padding, _, rest = raw.after.partition(closer) if closer else ("", "", "")
    # If no string may hold even the start of the closer, one automaton serves the closers of all keys.
    starts = (closer[:size] for size in range(1, len(closer)) if raw.never)
    if start := next((text for text in starts if not _allowed("", raw.never).accepts(text)), ""):
        closer, end = start, None
    # A string without a closer of one token or character can be counted exactly, so a bound forbids that.
    closed = _closed(closer, None if len(closer) == 1 and shape.max is not None else end)
    if safe == ANYTHING and shape.is_unlimited and closer:
        return seq(rules_from(values.rules, closed, "raw-text"), rest)
    bodies = closed.before(padding + closer)
    if shape.values is None:
        hint = "raw" if shape.is_unlimited else hint  # Most tools share this one, so none lends it its name.
        return seq(values.scalars.bare(shape, hint, safe & bodies), raw.after)
    texts = []
    for text in filter(safe.accepts, shape.values):
        values.normal.budget.spend(2 + len(text) // 2)
        texts.append(string_literal(text, None) if bodies.accepts(text) else NEVER)
        if texts[-1] == NEVER:
            raise unwritable(text, shape)
    return seq(alt(*texts), raw.after)


@remembered(CACHED)
def _closed(closer: str, end: Dfa | None) -> Dfa:
    """The texts that end in the closer, and in which no `end` can begin earlier, whatever follows."""
    if not closer:
        return ANYTHING
    last = from_texts([closer])
    if not end:
        return through_first(last)
    earlier = concat(containing(end), of_length(1, None))
    overlapping = concat(ANYTHING, end.prefixes() & of_length(len(closer) + 1, None))
    return concat(ANYTHING, last) - earlier - overlapping


@remembered(CACHED)
def _allowed(not_first: str, never: tuple[str, ...]) -> Dfa:
    """The strings that keep to a raw value's `not_first` and `never`."""
    if not not_first and not never:
        return ANYTHING
    first = seq(_SPACE if never else "", one_of(charset.of(not_first)))
    return without(never) - concat(from_expression(first), ANYTHING)


def without(texts: Iterable[str]) -> Dfa:
    """The strings that hold none of these, whatever whitespace stands between their words."""
    spaced = (seq(*[part for word in text.split() for part in (_SPACE, word)][1:]) for text in texts)
    return ~containing(from_expression(alt(*spaced)))


def is_readable(shape: ValueShape, read_as: Kinds) -> bool:
    """Whether a parser reads the values of a shape that is no string with their type, not as strings."""
    if isinstance(shape, Number):
        if shape.values is not None:
            return all(read_as.allows(json.dumps(value)) for value in shape.values)
        return "number" in read_as.types or ("integer" in read_as.types and ONE in shape.steps)
    kind = type(shape).__name__.lower()
    return kind in read_as.types or kind in read_as.types_of_constants


def kinds_of(shapes: Shapes) -> Kinds:
    """The types and constants that a parser finds in the schema of these shapes."""
    kinds, values = set(), list[str]()
    for shape in shapes:
        if isinstance(shape, String | Number) and shape.values is not None:
            values += (json.dumps(value, ensure_ascii=False) for value in shape.values)
        else:
            is_integer = isinstance(shape, Number) and ONE in shape.steps
            kinds.add("integer" if is_integer else type(shape).__name__.lower())
    return Kinds(frozenset(kinds), tuple(values))


def safe_strings(read_as: Kinds, shapes: Shapes) -> Dfa:
    """The texts that a parser reads as strings, or else as values that the shapes are sure to allow."""
    return _other_than(tuple(dict.fromkeys(_risks(read_as, shapes))))


def _risks(read_as: Kinds, shapes: Shapes) -> Iterator[str]:
    """Patterns for the texts that a parser reads as values which the shapes might refuse."""
    unlimited = {kind for kind, shape in UNLIMITED.items() if shape in shapes}
    if INTEGER in shapes or "number" in unlimited:
        unlimited.add("integer")
    tried = read_as.types | {kind_of(text) for text in read_as.constants if not _is_allowed(text, shapes)}
    yield from (pattern for kind, pattern in _SPELLINGS.items() if kind in tried - unlimited)
    if read_as == EVERYTHING and "string" not in unlimited:
        yield _QUOTED


def _is_allowed(text: str, shapes: Shapes) -> bool:
    """Whether one of the shapes is sure to allow the constant that a JSON text spells."""
    if (kind := kind_of(text)) == "number":
        return any(isinstance(shape, Number) and shape.allows(json.loads(text)) for shape in shapes)
    if kind == "boolean":
        return any(isinstance(shape, Boolean) and (text == "true") in shape.values for shape in shapes)
    return False


@remembered(CACHED)
def _other_than(patterns: tuple[str, ...]) -> Dfa:
    """The texts that match none of the patterns, whatever whitespace stands around them."""
    return ~from_pattern(rf"^[ \t\r\n]*({'|'.join(patterns)})[ \t\r\n]*$") if patterns else ANYTHING
