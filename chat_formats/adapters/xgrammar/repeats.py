"""Respells repetitions: the characters of a string, and large counts."""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

from chat_formats.adapters.xgrammar.counts import BLOCK, Counts
from chat_formats.adapters.xgrammar.followers import followers
from chat_formats.adapters.xgrammar.pieces import LETTERS, Pieces
from peg.base import charset
from peg.base.expressions import (
    EMPTY,
    NEVER,
    Alt,
    Chars,
    Expr,
    Ref,
    Repeat,
    Rules,
    Seq,
    alt,
    one_of,
    repeat,
    seq,
)
from peg.gbnf.analysis import outline
from peg.gbnf.portable import with_whole_count
from peg.gbnf.simplify import writable

_LONG_TOKEN = 24
"""Few tokens have more characters than this."""

_SHORT_WORD = 4
"""Up to this minimum length of a string, `_string_rule` lets a whole word count as one character."""


class _Character(NamedTuple):
    """One character of a string: a `plain` one, from a class that begins most tokens, or an escape."""

    plain: Chars
    escape: Expr = NEVER


def respell_repeats(rules: Rules) -> dict[str, str]:
    """New bodies for the rules with a costly repetition, and for the new rules that those call."""
    return _Repeats(rules).respelled()


class _Repeats:
    """Respells the repetitions of one grammar.

    In a string with a large maximum length, a character is *early* if a long token still fits after it, and
    otherwise *late*. A lookahead can settle the tokens at an early one only.
    """

    def __init__(self, rules: Rules) -> None:
        self._rules = {name: with_whole_count(body, rules) for name, body in rules.items()}
        self._pieces = Pieces()
        self._counts = Counts(self._pieces)
        self._counting = self._rules_with(_is_large)
        self._early, self._others = cache(self._new_early), cache(self._new_others)
        self._counted_characters: dict[str, _Character] = {}

    def respelled(self) -> dict[str, str]:
        # Many tokens hold a quote. With a lookahead, each mask checks only those that could close the string.
        strings = self._rules_with(self._string_character)
        following = followers(self._rules, strings) if strings else None
        lookahead = Chars(following) if following else None
        for name in strings:
            self._pieces.define(name, self._expression(self._rules[name], lookahead))
        for name, body in self._rules.items():
            if name not in self._pieces.bodies and (name in self._counting or self._leads_to_count(body)):
                self._pieces.define(name, self._expression(body))
        # A character's rule may also be used right before its count. It is set apart, or the engine would
        # run each token through that count.
        for name, character in self._counted_characters.items():
            self._pieces.define(name, self._late(character))
        return self._pieces.bodies

    def _rules_with(self, is_wanted: Callable[[Repeat], object]) -> dict[str, None]:
        return {
            name: None for name, body in self._rules.items() if any(map(is_wanted, outline(body).repeats))
        }

    def _leads_to_count(self, body: Expr) -> bool:
        inside = outline(body)
        uses_count = not self._counting.keys().isdisjoint(inside.references)
        return uses_count and any(map(_is_wide, inside.terminals))

    def _expression(self, expr: Expr, lookahead: Expr | None = None) -> Expr:
        """The new spelling of an expression. Whatever follows the expression must fit the `lookahead`."""
        match expr:
            case Alt(options):
                return alt(*(self._expression(option, lookahead) for option in options))
            case Repeat(item, 0, 1):
                return alt(EMPTY, self._expression(item, lookahead))
            case Seq() | Repeat():
                return self._sequence([*expr.items] if isinstance(expr, Seq) else [expr], lookahead)
        return expr

    def _sequence(self, items: list[Expr], lookahead: Expr | None) -> Expr:
        backwards: list[Expr] = []
        while items:
            item = items.pop()
            if _is_wide(item) and backwards and getattr(backwards[-1], "name", None) in self._counting:
                backwards.append(self._pieces.apart(item))  # Or each token would be run through the count.
            elif not isinstance(item, Repeat):
                backwards.append(self._expression(item))
            elif found := self._pop_string(item, items):
                backwards = [self._string_rule(*found, seq(*backwards[::-1]), lookahead)]
            else:
                backwards.append(self._counted(item))
        return seq(*backwards[::-1])

    def _character(self, item: Expr) -> _Character | None:
        match self._body(item):
            case Chars() as plain if _begins_many_tokens(plain):
                return _Character(plain)
            case Alt((Chars() as plain, *escapes)) if _begins_many_tokens(plain):
                return _Character(plain, alt(*escapes))
        return None

    def _string_character(self, expr: Repeat) -> _Character | None:
        """The character of an unbounded string, if this is `character*` or the loop of `a* (escape a*)*`."""
        match expr:
            case Repeat(Seq((escape, Repeat(Chars() as plain, 0, None))), 0, None):
                return _Character(plain, escape) if _begins_many_tokens(plain) else None
            case Repeat(Ref() as item, _, None):
                return self._character(item)
        return None

    def _pop_string(self, last: Repeat, before: list[Expr]) -> tuple[_Character, int] | None:
        """The character and the minimum length of the string that ends in `last`, if it is one.

        The string's earlier items are popped from `before`.
        """
        if not (character := self._string_character(last)):
            return None
        if isinstance(last.item, Seq):
            if before[-1:] != [repeat(character.plain)]:
                return None
            before.pop()
        match before[-1:]:
            case [Repeat(item, least, most)] if least == most and self._character(item) == character:
                before.pop()
                return character, last.min + least
            case [item] if self._character(item) == character:
                before.pop()
                return character, last.min + 1
        return character, last.min

    def _string_rule(self, character: _Character, least: int, then: Expr, lookahead: Expr | None) -> Expr:
        """At least `least` characters and then `then`, as a rule that calls itself after each character."""
        plain, escapes = character.plain, [character.escape]
        match self._body(character.escape):
            case Seq((sign, Alt(options))):  # Inlined, so that tokens which end an escape are settled too.
                escapes = [seq(sign, option) for option in options]
        rest = self._pieces.loop([plain, *escapes], then, lookahead)
        if not least:
            return rest
        one = self._late(character)
        if others := self._others(plain):
            # With no maximum, it does no harm to count a whole word as one character. That compiles faster,
            # but the engine then follows up to `least` readings at each step.
            letter = one_of(charset.intersection(plain.chars, LETTERS))
            word = repeat(letter) if least <= _SHORT_WORD else EMPTY
            one = alt(self._pieces.settled(plain, word, seq(repeat(plain), others)), character.escape)
        return seq(self._counts.exactly(self._pieces.add(one), least), rest)

    def _counted(self, expr: Repeat) -> Expr:
        """Respells a large count, whose item the engine would compile anew for each of up to 256 places."""
        item, least, most = self._expression(expr.item), expr.min, expr.max
        if most is None or not _is_large(expr):
            return repeat(item, least, most)
        if not (character := self._character(item)):
            # The first item stands alone, since the engine enters all the rules of a count at its start.
            one = item if isinstance(item, Ref) else self._pieces.apart(item)
            some = seq(one, self._counts.between(one, max(least - 1, 0), most - 1))
            return self._pieces.add(some if least else alt(EMPTY, some))
        if isinstance(item, Ref):
            self._counted_characters[item.name] = character
        late, count = self._pieces.add(self._late(character)), max(most - _LONG_TOKEN, 0)
        early = self._early(character) if count else NEVER
        nearly_full = seq(
            self._counts.exactly(early, count),
            self._counts.between(late, max(least - count, 1), most - count),
        )
        return self._pieces.add(alt(self._counts.between(early, least, count), nearly_full))

    def _new_others(self, plain: Chars) -> Chars | None:
        """The characters outside `plain` that may follow it, or `None` if a lookahead cannot end in them.

        They must be ASCII, or the engine would allow any token that ends in their first bytes.
        """
        others = charset.difference(followers(self._rules, [plain.chars]) or charset.EVERYTHING, plain.chars)
        return Chars(others) if (others := writable(others)) and others[-1][1] < 0x80 else None

    def _new_early(self, character: _Character) -> Expr:
        """An early character, with a lookahead as long as a long token."""
        if not (other := self._others(character.plain)):
            return self._pieces.add(self._late(character))
        # The engine runs its whole vocabulary through the lookahead once, so it has as few rules as possible.
        one = self._pieces.add(seq(character.plain, self._pieces.add(EMPTY)))
        lookahead: Expr = EMPTY
        for _ in range(_LONG_TOKEN):
            lookahead = self._pieces.add(alt(other, seq(one, lookahead)))
        return self._pieces.add(
            alt(self._pieces.settled(character.plain, EMPTY, lookahead), character.escape)
        )

    def _late(self, character: _Character) -> Expr:
        """A late character. It has no lookahead, so the engine checks most tokens for each mask."""
        return alt(self._pieces.apart(character.plain), character.escape)

    def _body(self, expr: Expr) -> Expr:
        return self._rules[expr.name] if isinstance(expr, Ref) else expr


def _is_large(expr: Repeat) -> bool:
    """Whether a count needs respelling. One of a class that begins few tokens, such as digits, never does."""
    item = expr.item
    is_rare = (
        isinstance(item, Chars)
        and not _begins_many_tokens(item)
        and not charset.contains(item.chars, ord(" "))
    )
    return (expr.max or 0) > BLOCK and not is_rare


def _begins_many_tokens(chars: Chars) -> bool:
    return charset.contains(chars.chars, ord("e")) or charset.is_wide(chars.chars)


def _is_wide(expr: Expr) -> bool:
    return type(expr) is Chars and charset.is_wide(expr.chars)
