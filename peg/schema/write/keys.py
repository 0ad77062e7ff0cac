"""Writes keys without quotes, and keys that are anything but the declared ones.

The second kind is written as a tree of the declared keys' prefixes. For the one key `ab`, that is: anything
that does not begin with `a`; or `a`, and then anything that does not begin with `b`; or `ab` and at least one
more character. An automaton could say the same, but takes many more rules and more time, and every open
object needs this.
"""

from collections import defaultdict
from collections.abc import Callable, Collection
from functools import cache, lru_cache

from attrs import frozen

from peg import limits
from peg.automata import ANYTHING, Dfa, from_expression, from_texts
from peg.automata.budget import CACHED, remembered
from peg.base import charset
from peg.base.charset import CharSet
from peg.base.expressions import EMPTY, NEVER, Chars, Expr, alt, one_of, optional, repeat, seq
from peg.dialect import Quote
from peg.gbnf.ruleset import RuleSet
from peg.schema.normal.shapes import String
from peg.schema.write.strings import Speller, needing_escape

_CONTROLS = charset.union(((0, 0x1F),), charset.of("\x85\u2028\u2029"), charset.SURROGATES)
_SPACES = charset.union(charset.of(" \xa0\u1680\u202f\u205f\u3000"), ((0x2000, 0x200A),))

_LEVELS_IN_A_RULE = 24
"""Engines limit the nesting in a rule, so a tree of prefixes starts a new rule at this depth."""


@frozen
class OtherKeys:
    """The keys that have the string `shape`, are in the language `within`, and are not in `besides`."""

    shape: String
    within: Dfa
    besides: tuple[str, ...]

    @property
    def are_unlimited(self) -> bool:
        return self.shape.is_unlimited and self.within == ANYTHING

    @property
    def language(self) -> Dfa:
        return self.within - from_texts(self.besides)


@cache
def _bare_characters(forbidden: str) -> tuple[CharSet, CharSet]:
    """The characters that may stand inside a key without quotes, and those that may stand at its ends."""
    inner = charset.difference(charset.complement(charset.of(forbidden)), _CONTROLS)
    return inner, charset.difference(inner, _SPACES)


@remembered(CACHED)
def bare_keys(forbidden: str) -> Dfa:
    """Keys without a space at either end, a control character, a line break or a forbidden character."""
    inner, outer = map(Chars, _bare_characters(forbidden))
    return from_expression(seq(outer, optional(seq(repeat(inner), outer))))


def bare_key_except(rules: RuleSet, keys: Collection[str], forbidden: str, hint: str) -> Expr:
    """Any of the `bare_keys` but these, of at most `limits.NAME_LENGTH` characters.

    All the branches of the tree share one rule for the rest of the key, which is sized for the longest. So a
    key that departs from the tree early has less room than the limit.
    """
    keys = [key for key in keys if len(key) <= limits.NAME_LENGTH and bare_keys(forbidden).accepts(key)]
    inner, outer = _bare_characters(forbidden)
    room = limits.NAME_LENGTH - max(map(len, keys), default=0)
    ending = rules.add("key-end", seq(repeat(Chars(inner), 0, room - 2), Chars(outer))) if room > 1 else NEVER

    def leave(prefix: str, taken: str, is_key: bool) -> Expr:
        first = _one_but(inner if prefix else outer, taken)
        longer = alt(_one_but(outer, taken), seq(first, ending)) if room else NEVER
        stops = EMPTY if prefix[-1:].strip() and not is_key else NEVER
        return alt(rules.add(f"key-not-{taken}", longer), stops)

    return rules.add(hint, _prefix_tree(rules, keys, "", leave, hint))


def are_plain(keys: Collection[str], quote: Quote) -> bool:
    """Whether the keys are short and need no escapes, as `quoted_key_except` requires."""
    text = "".join(keys)
    is_short = all(len(key) <= limits.NAME_LENGTH for key in keys)
    has_escape = "\\" in text or quote.close[:1] in text or not (text.isascii() and text.isprintable())
    return is_short and quote.escapes != "none" and not has_escape


def quoted_key_except(rules: RuleSet, keys: Collection[str], quote: Quote, hint: str) -> Expr:
    r"""Any key in quotes but these.

    The character at which a key departs from them is not escaped if it is printable ASCII. Otherwise
    `"\u0061"` could spell the declared key `"a"`.
    """
    usual = charset.difference(((0x20, 0x7E),), needing_escape(quote))
    speller = Speller(rules, quote)
    ending = rules.shared(("key-end", quote), lambda: rules.add("key-end", _rest_of_string(speller)))
    unusual = rules.add("key-unusual", seq(speller(charset.complement(usual)), ending))

    def departure(taken: str, is_key: bool) -> Expr:
        other = seq(_one_but(usual, taken), ending)
        name = f"key-{'longer-' if is_key else ''}not-{taken}" if taken else "key-longer"
        return rules.add(name, alt(other, unusual, NEVER if is_key else quote.close))

    def leave(_: str, taken: str, is_key: bool) -> Expr:
        return rules.shared((quote.close, quote.escapes, taken, is_key), lambda: departure(taken, is_key))

    return rules.add(hint, seq(quote.open, _prefix_tree(rules, keys, "", leave, hint)))


@lru_cache(CACHED)
def _one_but(chars: CharSet, taken: str) -> Expr:
    return one_of(charset.difference(chars, charset.of(taken)))


def _rest_of_string(speller: Speller) -> Expr:
    """Any characters, and then the closing quote."""
    plain = repeat(speller.plain())
    return seq(plain, repeat(seq(speller.escape(), plain)), speller.quote.close)


def _prefix_tree(
    rules: RuleSet, keys: Collection[str], prefix: str, leave: Callable[[str, str, bool], Expr], hint: str
) -> Expr:
    """What may follow `prefix`, with which all the `keys` begin.

    `leave(prefix, taken, is_key)` gives the ways to depart from the tree there. `taken` holds the characters
    with which some key goes on, and `is_key` says whether the prefix is itself a key.
    """
    by_next: dict[str, list[str]] = defaultdict(list)
    for key in keys:
        by_next[key[len(prefix) : len(prefix) + 1]].append(key)
    is_key = by_next.pop("", None) is not None
    options = [leave(prefix, "".join(sorted(by_next)), is_key)]
    for character in sorted(by_next):
        options.append(
            seq(character, _prefix_tree(rules, by_next[character], prefix + character, leave, hint))
        )
    is_deep = len(prefix) % _LEVELS_IN_A_RULE == _LEVELS_IN_A_RULE - 1
    return rules.add(f"{hint}-rest", alt(*options)) if is_deep else alt(*options)
