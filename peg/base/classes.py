"""Character classes as a definition spells them, such as `[a-z_]`."""

import re
from functools import lru_cache

from peg.base import charset
from peg.base.charset import CharSet
from peg.errors import DefinitionError

_CHARACTER = r"\\x[0-9a-fA-F]{2}|\\u[0-9a-fA-F]{4}|\\U[0-9a-fA-F]{8}|\\.|[^\\]"
_SEVERAL = r"""(?sx)
      \[\^?+ (?:\\.|[^\\]) (?:\\.|[^\]\\])* \] .       # A class, and more after it.
    | (?:\\.|[^\[\\])+ \[ .+ \]                     # A class, and more before it.
    | (?!\[) .* \\[dws] ([+*?]|\{[\d,]+\}) (\\|$)  # A shorthand with a count.
"""
_CONTROLS = {"n": "\n", "r": "\r", "t": "\t", "f": "\f", "v": "\v"}
_SHORTHANDS = {r"\d": "0-9", r"\w": "0-9A-Za-z_", r"\s": r" \t-\r"}


@lru_cache(maxsize=256)
def read_class(pattern: str) -> tuple[CharSet, bool]:
    """The members that a class lists, and whether it is negated. The brackets may be left out."""
    if re.fullmatch(r"(?s)\[.*[^\]]", pattern):
        raise DefinitionError(
            f"the class {pattern} must end with its bracket; give counts as min and max, or use regex"
        )
    if re.match(_SEVERAL, pattern):
        raise DefinitionError(f"{pattern} is not one class; use regex for a pattern, or \\] for a bracket")
    body = pattern[1:-1] if pattern.startswith("[") and pattern.endswith("]") else pattern
    negated = body.startswith("^")
    ranges: list[tuple[int, int]] = []
    for low, high, stray in re.findall(rf"(?s)({_CHARACTER})(?:-({_CHARACTER}))?|(\\)", body[negated:]):
        if low in _SHORTHANDS and not high:
            ranges += read_class(_SHORTHANDS[low])[0]
            continue
        if stray:
            raise DefinitionError(f"the class {pattern} ends in a backslash")
        ranges.append((_code(low, pattern), _code(high or low, pattern)))
        if not ranges[-1][0] <= ranges[-1][1] <= charset.LAST:
            raise DefinitionError(f"in the class {pattern}, {low}-{high or low} is no range of characters")
    return charset.from_ranges(ranges), negated


def escape(characters: str) -> str:
    """These characters, written to stand for themselves inside a class."""
    spans = (dict.fromkeys(map(chr, span)) for span in charset.of(characters))
    return "".join("-".join(f"\\{c}" if c in "\\]^-[" else repr(c)[1:-1] for c in span) for span in spans)


def _code(member: str, pattern: str) -> int:
    if len(member) > 2:
        return int(member[2:], 16)
    if len(member) == 2 and member[1].isalnum():
        if member[1] not in _CONTROLS:
            raise DefinitionError(f"the class {pattern} has the unknown escape {member}")
        return ord(_CONTROLS[member[1]])
    return ord(member[-1])
