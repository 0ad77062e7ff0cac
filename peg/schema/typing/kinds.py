"""Sets of JSON values that are described by types and constants alone.

Values are passed around as JSON text, because that is what a parser has, and because the first character of
the text is enough to tell a value's type.
"""

from __future__ import annotations

from collections.abc import Iterable
from functools import cached_property

from attrs import frozen

from peg.dialect import KINDS

_KIND_BY_FIRST = {"n": "null", "t": "boolean", "f": "boolean", '"': "string", "[": "array", "{": "object"}


@frozen(cache_hash=True, slots=False)
class Kinds:
    """Every value of one of the `types`, and the values whose JSON texts are in `constants`.

    For example, `{"anyOf": [{"type": "integer"}, {"const": "all"}]}` is `Kinds({"integer"}, ('"all"',))`.
    The type `number` includes the integers. What is inside an object or an array is never compared, so one
    constant object allows every object.
    """

    types: frozenset[str] = frozenset()
    constants: tuple[str, ...] = ()

    def __and__(self, other: Kinds) -> Kinds:
        if self is EVERYTHING or other is EVERYTHING:
            return other if self is EVERYTHING else self
        types = self.types & other.types
        if "number" not in types and self._has_type_of("0") and other._has_type_of("0"):
            types |= {"integer"}
        constants = [*filter(other.allows, self.constants), *filter(self.allows, other.constants)]
        return Kinds(types, tuple(dict.fromkeys(constants)))

    @staticmethod
    def union(options: list[Kinds]) -> Kinds:
        """The values that any of the options allows. A constant is dropped if its whole type is allowed."""
        if len(options) == 1:
            return options[0]
        whole = Kinds(frozenset().union(*[option.types for option in options]))
        constants = [text for option in options for text in option.constants if not whole._has_type_of(text)]
        return Kinds(whole.types, tuple(dict.fromkeys(constants))) if constants else whole

    def allows(self, text: str) -> bool:
        """Whether the set holds the value that a JSON text spells."""
        return self._has_type_of(text) or _identity(text) in self._identities

    def allows_any(self, texts: Iterable[str]) -> bool:
        return any(map(self.allows, texts))

    def may_begin_with(self, first: str) -> bool:
        """Whether the set holds any value of the type whose JSON texts can begin with this character."""
        kind = kind_of(first)
        return self._has_type_of("0" if kind == "number" else first) or kind in self.types_of_constants

    @property
    def is_empty(self) -> bool:
        return not self.types and not self.constants

    @property
    def is_string(self) -> bool:
        """Whether the set holds strings and nothing else."""
        return self.types | self.types_of_constants == {"string"}

    @cached_property
    def types_of_constants(self) -> frozenset[str]:
        return frozenset(map(kind_of, self.constants))

    @cached_property
    def _identities(self) -> frozenset[object]:
        return frozenset(map(_identity, self.constants))

    def _has_type_of(self, text: str) -> bool:
        kind = kind_of(text)
        return kind in self.types or (kind == "number" and "integer" in self.types and _is_whole(text))


EVERYTHING = Kinds(frozenset(KINDS))
NOTHING = Kinds()
OF_TYPE = {name: Kinds(frozenset({name})) for name in KINDS}


def kind_of(text: str) -> str:
    """The type of the value that a JSON text spells. An integer counts as a `number`."""
    return _KIND_BY_FIRST.get(text[0], "number")


def _is_whole(number: str) -> bool:
    return number.lstrip("-").isdigit() or float(number).is_integer()


def _identity(text: str) -> object:
    """A key under which `1` and `1.0` are equal, and so are all objects, and all arrays."""
    if text[0] in "[{":
        return text[0]
    return text if text[0] in _KIND_BY_FIRST else float(text)
