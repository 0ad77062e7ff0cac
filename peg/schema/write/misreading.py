"""Raw values that a parser would read with another type than they were written with."""

import json
from collections.abc import Iterator

from peg.automata import ANYTHING, Dfa, from_pattern
from peg.automata.budget import CACHED, remembered
from peg.schema.normal.shapes import INTEGER, ONE, UNLIMITED, Boolean, Number, Shape, Shapes, String
from peg.schema.typing.kinds import EVERYTHING, Kinds, kind_of

_SPELLINGS = {
    "null": "null|None",
    "boolean": "true|false|True|False",
    "integer": r"-?(0|[1-9]\d*)(\.0+)?",
    "number": r"-?(0|[1-9]\d*)(\.\d+)?([eE][+-]?\d+)?",
    "array": r"\[[\s\S]*\]|\([\s\S]*\)",
    "object": r"\{[\s\S]*\}",
}
_QUOTED = r"""["'][\s\S]*["']"""


def is_readable(shape: Shape, read_as: Kinds) -> bool:
    """For a shape that is not a string's. False where its values would fall back to being strings."""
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
    """The texts that are either read as themselves, or as something that the shapes are sure to allow."""
    return _other_than(tuple(dict.fromkeys(_risks(read_as, shapes))))


def _risks(read_as: Kinds, shapes: Shapes) -> Iterator[str]:
    unlimited = {kind for kind, shape in UNLIMITED.items() if shape in shapes}
    if INTEGER in shapes or "number" in unlimited:
        unlimited.add("integer")
    tried = read_as.types | {kind_of(text) for text in read_as.constants if not _is_allowed(text, shapes)}
    yield from (pattern for kind, pattern in _SPELLINGS.items() if kind in tried - unlimited)
    if read_as == EVERYTHING and "string" not in unlimited:
        yield _QUOTED


def _is_allowed(text: str, shapes: Shapes) -> bool:
    """False where it is not sure."""
    if (kind := kind_of(text)) == "number":
        return any(isinstance(shape, Number) and shape.allows(json.loads(text)) for shape in shapes)
    if kind == "boolean":
        return any(isinstance(shape, Boolean) and (text == "true") in shape.values for shape in shapes)
    return False


@remembered(CACHED)
def _other_than(patterns: tuple[str, ...]) -> Dfa:
    return ~from_pattern(rf"^[ \t\r\n]*({'|'.join(patterns)})[ \t\r\n]*$") if patterns else ANYTHING
