r"""Parses an ECMA-262 regular expression, with the mistakes that browsers forgive, into an `Expr`.

Some validators of JSON Schema read a pattern as ECMA-262 does and some as Python does, and the two disagree
on some characters: only Python's `\w` matches `é`. The parameter `wide` says what to do about that:

- `False` takes the characters that both accept, so that every validator accepts what a grammar writes.
- `True` takes those that either accepts. That is the safe side under a negation, such as `[^\w]`.
- `None` takes ECMA-262's meaning, for a pattern that no validator will see.
"""

import re
from array import array
from collections import defaultdict
from collections.abc import Iterable
from functools import cache, lru_cache

from attrs import frozen

from peg import limits
from peg.automata.budget import AutomatonBudget
from peg.base import charset
from peg.base.charset import CharSet
from peg.base.expressions import Alt, Expr, Ref, one_of, repeat, seq
from peg.base.recursion import Recursive, unwind
from peg.errors import Error, LimitError

START, END = Ref("^"), Ref("$")
LAST_LINE_END = Ref("wide $")
"""Stands for Python's `$`, which also holds before a final newline."""

_CHARACTER_COST = 10
_PROPERTY_COST = 10_000  # Each takes a pass over all of Unicode.
_QUANTIFIERS = {"*": (0, None), "+": (1, None), "?": (0, 1)}
_ASSERTION_ESCAPES = {"\\A": START, "\\Z": END, "\\z": END}

_NARROW = {
    "d": charset.from_ranges([(0x30, 0x39)]),
    "w": charset.from_ranges([(0x30, 0x39), (0x41, 0x5A), (0x5F, 0x5F), (0x61, 0x7A)]),
    "s": charset.union(
        charset.of("\t\n\v\f\r \xa0\u1680\u2028\u2029\u202f\u205f\u3000"), ((0x2000, 0x200A),)
    ),
}
r"""The characters of `\d`, `\w` and `\s` on which ECMA-262 and Python agree."""

_DISPUTED_SPACES = charset.of("\x1c\x1d\x1e\x1f\x85\ufeff")
_LAST_CASED = 0x1E943
_HEX = "[0-9a-fA-F]"
_CONTROLS = {"t": "\t", "n": "\n", "v": "\v", "f": "\f", "r": "\r", "b": "\b"}


class UnsupportedPattern(Error):
    """A pattern is not well formed, or asks for what an automaton cannot do."""


class Scanner:
    """The text of a pattern, and the position up to which it has been read."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.position = 0

    def peek(self) -> str:
        """The next character, or nothing at the end."""
        return self.text[self.position : self.position + 1]

    def next(self) -> str:
        if not (character := self.peek()):
            raise self.error("it ends too soon")
        self.position += 1
        return character

    def take(self, literal: str) -> bool:
        """Moves past `literal` if it comes next, and says whether it did."""
        if found := self.text.startswith(literal, self.position):
            self.position += len(literal)
        return found

    def match(self, expression: str) -> re.Match[str] | None:
        """Moves past a match of a regular expression, if one begins here."""
        if found := re.compile(expression).match(self.text, self.position):
            self.position = found.end()
        return found

    def error(self, reason: str) -> UnsupportedPattern:
        return UnsupportedPattern(f"{reason}, at character {self.position} of the pattern")


@frozen
class Boundary:
    r"""The assertion `\b`, or `\B` if it is `negated`."""

    negated: bool
    wide: bool


@frozen(eq=False)
class Lookaround:
    body: Expr
    behind: bool
    negated: bool


@frozen
class Pattern:
    """A parsed pattern. Each reference in `expr` is an anchor, or a key of `assertions`."""

    expr: Expr
    assertions: dict[Ref, Boundary | Lookaround]


def read_pattern(text: str, budget: AutomatonBudget, *, for_validators: bool, ignore_case: bool) -> Pattern:
    """Parses a pattern. With `for_validators`, it keeps to what both ECMA-262 and Python accept."""
    budget.spend(_CHARACTER_COST * len(text))
    budget.spend(_PROPERTY_COST * len(set(re.findall(r"\\[pP]\{[^{}]*\}", text))))
    return _Reader(text, budget, for_validators, ignore_case).pattern()


class _Reader:
    """A recursive-descent parser. A negative lookaround switches it between narrow and wide classes."""

    def __init__(self, text: str, budget: AutomatonBudget, for_validators: bool, ignore_case: bool) -> None:
        self._ignore_case = ignore_case
        self._scanner = Scanner(text)
        self._budget = budget
        self._references: dict[Boundary | Lookaround, Ref] = {}
        self._depth = 0
        self._wide = False if for_validators else None

    def pattern(self) -> Pattern:
        expr = unwind(self._alternatives())
        if self._scanner.peek():
            raise self._scanner.error("a parenthesis closes nothing")
        return Pattern(expr, {reference: assertion for assertion, reference in self._references.items()})

    def _alternatives(self) -> Recursive[Expr]:
        options: list[list[Expr]] = [[]]
        while self._scanner.peek() not in ("", ")"):
            if self._scanner.take("|"):
                options.append([])
            else:
                atom = (yield self._group()) if self._scanner.take("(") else self._atom()
                options[-1].append(self._quantified(atom))
        # `alt` would compare the options, which recurses as deep as they nest.
        return Alt(tuple(seq(*items) for items in options)) if len(options) > 1 else seq(*options[0])

    def _group(self) -> Recursive[Expr]:
        self._depth += 1
        if self._depth > limits.NESTING:
            raise LimitError(f"a pattern nests more than {limits.NESTING} groups")
        if found := self._scanner.match(r"\?(<?)([=!])"):
            negated = found[2] == "!"
            outside, self._wide = self._wide, _flipped(self._wide, negated)
            expr: Expr = self._reference(Lookaround((yield self._alternatives()), bool(found[1]), negated))
            self._wide = outside
        elif self._scanner.match(r"\?:|\?P?<[\w$]+>|(?!\?)"):
            expr = yield self._alternatives()
        else:
            raise self._scanner.error("this kind of group or flag is not part of ECMA-262")
        self._scanner.next()
        self._depth -= 1
        return expr

    def _atom(self) -> Expr:
        scanner = self._scanner
        if scanner.take("^"):
            return START
        if scanner.take("$"):
            return LAST_LINE_END if self._wide else END
        if found := scanner.match(r"\\[AZz]"):
            return _ASSERTION_ESCAPES[found[0]]
        if found := scanner.match(r"\\[bB]"):
            return self._reference(Boundary(found[0] == "\\B", bool(self._wide)))
        if read_quantifier(scanner):
            raise scanner.error("a quantifier has nothing to repeat")
        is_negated = scanner.text.startswith("[^", scanner.position)
        chars = read_characters(scanner, wide=self._wide)
        if self._ignore_case and is_negated:
            chars = charset.complement(_in_any_case(charset.complement(chars)))
        elif self._ignore_case:
            chars = _in_any_case(chars)
        self._budget.spend(len(chars))
        return one_of(_without_named_surrogates(chars))

    def _quantified(self, atom: Expr) -> Expr:
        if not (counts := read_quantifier(self._scanner)):
            return atom
        self._scanner.take("?")  # Laziness changes which match is found, not whether one is.
        return repeat(atom, *counts)

    def _reference(self, assertion: Boundary | Lookaround) -> Ref:
        return self._references.setdefault(assertion, Ref(str(len(self._references))))


def read_quantifier(scanner: Scanner) -> tuple[int, int | None] | None:
    """Reads `*`, `+`, `?` or a count in braces, if one comes next, as its least and greatest count."""
    if scanner.peek() in _QUANTIFIERS:
        return _QUANTIFIERS[scanner.next()]
    if not (found := scanner.match(r"\{(?=,?[0-9])([0-9]{0,99})(,([0-9]{0,99}))?\}")):
        return None
    if not found[1]:
        raise scanner.error(f"validators do not agree on what {found[0]} means")
    least, most = int(found[1]), found[3] if found[2] else found[1]
    if most and int(most) < least:
        raise scanner.error("a count is out of order")
    return least, int(most) if most else None


def _without_named_surrogates(chars: CharSet) -> CharSet:
    """Removes lone surrogates, which stand in for tokens, unless a wider range merely passes over them."""
    [(first, last)] = charset.SURROGATES
    if not chars or chars[-1][1] < first or any(low < first and last < high for low, high in chars):
        return chars
    return charset.difference(chars, charset.SURROGATES)


def read_characters(scanner: Scanner, *, wide: bool | None) -> CharSet:
    """Reads a part of a pattern that matches one character: a dot, a class, an escape or a character."""
    if scanner.take("."):
        return charset.complement(charset.of("\n" if wide else "\n\r\u2028\u2029"))
    if scanner.take("["):
        return _read_class(scanner, wide=wide)
    return _read_character(scanner, wide=wide)


def _flipped(wide: bool | None, negated: bool = True) -> bool | None:
    """The value of `wide` under a negation: to refuse enough, take the other reading of what is negated."""
    return None if wide is None else wide != negated


@cache
def shorthand(letter: str, *, wide: bool | None) -> CharSet:
    r"""The characters of `\d`, `\w` or `\s`, or of their negations in upper case, by the letter."""
    if letter.isupper():
        return charset.complement(shorthand(letter.lower(), wide=_flipped(wide)))
    if not wide:
        return _NARROW[letter]
    if letter == "s":
        return charset.union(_NARROW[letter], _DISPUTED_SPACES)
    return _from_spans(run.span() for run in re.finditer(rf"\{letter}+", _every_character()))


def _in_any_case(chars: CharSet) -> CharSet:
    """The characters, with their other cases."""
    last = 0x7F if not chars or chars[-1][1] <= 0x7F else _LAST_CASED
    found = (group for group in _cases(last) if any(charset.contains(chars, ord(each)) for each in group))
    return charset.union(chars, charset.of("".join(found)))


@cache
def _cases(last: int) -> list[str]:
    """Groups the letters up to `last` that differ only in case.

    An ASCII letter is grouped only with ASCII, so `k` does not match the Kelvin sign.
    """
    groups: dict[tuple[str, bool], str] = defaultdict(str)
    for letter in map(chr, range(last + 1)):
        if letter.swapcase() != letter:
            usual = letter.upper().lower() if len(letter.upper()) == 1 else letter.lower()
            groups[usual, letter.isascii()] += letter
    return [group for group in groups.values() if len(group) > 1]


def _read_class(scanner: Scanner, *, wide: bool | None) -> CharSet:
    """Reads a class, from after its opening bracket through its closing one."""
    negated = scanner.take("^")
    start = scanner.position
    members: set[CharSet] = set()
    while not scanner.take("]"):
        if scanner.match(r"\[:\^?[a-z]{4,6}:\]"):
            raise scanner.error("POSIX classes are not part of ECMA-262")
        members.add(_read_range(scanner, wide=_flipped(wide, negated)))
    escaped = set(re.findall(r"(?s)\\(.)", scanner.text[start : scanner.position]))
    # To each validator `[\s\S]` is everything, although the narrow readings of its two halves leave a gap.
    is_everything = any({letter, letter.upper()} <= escaped for letter in _NARROW)
    chars = charset.EVERYTHING if is_everything else charset.union(*members)
    return charset.complement(chars) if negated else chars


def _read_range(scanner: Scanner, *, wide: bool | None) -> CharSet:
    first = _read_character(scanner, wide=wide)
    if not scanner.match(r"-(?!\])"):
        return first
    last = _read_character(scanner, wide=wide)
    if not (_is_single(first) and _is_single(last)):
        return charset.union(first, charset.of("-"), last)
    if first > last:
        raise scanner.error("a range is out of order")
    return ((first[0][0], last[0][0]),)


def _is_single(chars: CharSet) -> bool:
    return len(chars) == 1 and chars[0][0] == chars[0][1]


def _read_character(scanner: Scanner, *, wide: bool | None) -> CharSet:
    """Reads a character that stands for itself, or an escape."""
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
    """Reads an escape that stands for one character, from after its backslash."""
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
    """The characters that have a Unicode property, or `None` if the name is unknown."""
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
