"""The parts of a pattern that match one character.

Validators read a pattern as ECMA-262 or as Python does, and the two differ on some characters. The
narrow reading of a class holds what both accept, and the wide one what either does. Where `wide` is `None`,
no validator judges, and a class is ECMA-262's.
"""

import re
from array import array
from collections import defaultdict
from collections.abc import Iterable
from functools import cache, lru_cache

from peg.automata.pattern_scanner import Scanner
from peg.base import charset
from peg.base.charset import CharSet

_NARROW = {
    "d": charset.from_ranges([(0x30, 0x39)]),
    "w": charset.from_ranges([(0x30, 0x39), (0x41, 0x5A), (0x5F, 0x5F), (0x61, 0x7A)]),
    "s": charset.union(
        charset.of("\t\n\v\f\r \xa0\u1680\u2028\u2029\u202f\u205f\u3000"), ((0x2000, 0x200A),)
    ),
}
_DISPUTED_SPACES = charset.of("\x1c\x1d\x1e\x1f\x85\ufeff")
_LAST_CASED = 0x1E943
_HEX = "[0-9a-fA-F]"
_CONTROLS = {"t": "\t", "n": "\n", "v": "\v", "f": "\f", "r": "\r", "b": "\b"}


def flipped(wide: bool | None, negated: bool = True) -> bool | None:
    return None if wide is None else wide != negated


def dot(*, wide: bool | None) -> CharSet:
    return charset.complement(charset.of("\n" if wide else "\n\r\u2028\u2029"))


@cache
def shorthand(letter: str, *, wide: bool | None) -> CharSet:
    if letter.isupper():
        return charset.complement(shorthand(letter.lower(), wide=flipped(wide)))
    if not wide:
        return _NARROW[letter]
    if letter == "s":
        return charset.union(_NARROW[letter], _DISPUTED_SPACES)
    return _from_spans(run.span() for run in re.finditer(rf"\{letter}+", _every_character()))


def in_any_case(chars: CharSet) -> CharSet:
    last = 0x7F if not chars or chars[-1][1] <= 0x7F else _LAST_CASED
    found = (group for group in _cases(last) if any(charset.contains(chars, ord(each)) for each in group))
    return charset.union(chars, charset.of("".join(found)))


@cache
def _cases(last: int) -> list[str]:
    """The letters that differ only in case. An ASCII letter goes with no other, such as the Kelvin sign."""
    groups: dict[tuple[str, bool], str] = defaultdict(str)
    for letter in map(chr, range(last + 1)):
        if letter.swapcase() != letter:
            usual = letter.upper().lower() if len(letter.upper()) == 1 else letter.lower()
            groups[usual, letter.isascii()] += letter
    return [group for group in groups.values() if len(group) > 1]


def read_class(scanner: Scanner, *, wide: bool | None) -> CharSet:
    """What follows an opening bracket."""
    negated = scanner.take("^")
    start = scanner.position
    members: set[CharSet] = set()
    while not scanner.take("]"):
        if scanner.match(r"\[:\^?[a-z]{4,6}:\]"):
            raise scanner.error("POSIX classes are not part of ECMA-262")
        members.add(_read_range(scanner, wide=flipped(wide, negated)))
    escaped = set(re.findall(r"(?s)\\(.)", scanner.text[start : scanner.position]))
    # A shorthand and its negation are everything to each validator, but their narrow readings leave a gap.
    is_everything = any({letter, letter.upper()} <= escaped for letter in _NARROW)
    chars = charset.EVERYTHING if is_everything else charset.union(*members)
    return charset.complement(chars) if negated else chars


def _read_range(scanner: Scanner, *, wide: bool | None) -> CharSet:
    first = read_character(scanner, wide=wide)
    if not scanner.match(r"-(?!\])"):
        return first
    last = read_character(scanner, wide=wide)
    if not (_is_single(first) and _is_single(last)):
        return charset.union(first, charset.of("-"), last)
    if first > last:
        raise scanner.error("a range is out of order")
    return ((first[0][0], last[0][0]),)


def _is_single(chars: CharSet) -> bool:
    return len(chars) == 1 and chars[0][0] == chars[0][1]


def read_character(scanner: Scanner, *, wide: bool | None) -> CharSet:
    """A character that stands for itself, or an escape."""
    if (character := scanner.next()) != "\\":
        return charset.of(character)
    if found := scanner.match("[dDsSwW]"):
        return shorthand(found[0], wide=wide)
    if found := scanner.match(r"([pP])(?:\{([\w=^ &-]+)\}|([A-Z]))"):
        if (chars := _property(found[2] or found[3])) is None:
            raise scanner.error(f"\\{found[0]} is not a Unicode property")
        return chars if found[1] == "p" else charset.complement(chars)
    return charset.of(_read_escaped(scanner))


def _read_escaped(scanner: Scanner) -> str:
    if found := scanner.match(rf"u([dD][89abAB]{_HEX}{{2}})\\u([dD][c-fC-F]{_HEX}{{2}})"):
        return bytes.fromhex(found[1] + found[2]).decode("utf-16-be")
    if found := scanner.match(rf"x{_HEX}{{2}}|u{_HEX}{{4}}|[ux]\{{0*(10|{_HEX})?{_HEX}{{1,4}}\}}"):
        return chr(int(found[0][1:].strip("{}"), 16))
    if found := scanner.match("0[0-7]{0,2}"):
        return chr(int(found[0], 8))
    if found := scanner.match("c[a-zA-Z]"):
        return chr(ord(found[0][1]) % 32)
    if scanner.match("[1-9]|k<"):
        raise scanner.error("an automaton cannot follow a backreference")
    character = scanner.next()
    if character.isascii() and character.isalnum() and character not in _CONTROLS:
        raise scanner.error(f"validators do not agree on what \\{character} means")
    return _CONTROLS.get(character, character)


@lru_cache(64)
def _property(name: str) -> CharSet | None:
    import regex  # Slow to import, and seldom needed.

    try:
        runs = regex.compile(rf"\p{{{name}}}+")
    except regex.error:
        return None
    return _from_spans(run.span() for run in runs.finditer(_every_character()))


def _from_spans(spans: Iterable[tuple[int, int]]) -> CharSet:
    return tuple((start, end - 1) for start, end in spans)


@cache
def _every_character() -> str:
    return array("I", range(charset.LAST + 1)).tobytes().decode("utf-32", "surrogatepass")
