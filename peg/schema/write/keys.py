"""Keys without quotes, and keys other than the declared ones.

An automaton can say "any key but these" too. The tree of prefixes here says it in a fraction of the rules
and the time, which matters because every open object needs it.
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
from peg.schema.write.string_characters import Speller, needing_escape

_CONTROLS = charset.union(((0, 0x1F),), charset.of("\x85\u2028\u2029"), charset.SURROGATES)
_SPACES = charset.union(charset.of(" \xa0\u1680\u202f\u205f\u3000"), ((0x2000, 0x200A),))

_LEVELS_IN_A_RULE = 24


@frozen
class OtherKeys:
    """The keys that have a shape, are `within` a language, and are none of `besides`."""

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
    """Those that may stand inside a key, and those that may stand at its ends."""
    inner = charset.difference(charset.complement(charset.of(forbidden)), _CONTROLS)
    return inner, charset.difference(inner, _SPACES)


@remembered(CACHED)
def bare_keys(forbidden: str) -> Dfa:
    """Keys without a space at either end, a control character, a line break or a forbidden character."""
    inner, outer = map(Chars, _bare_characters(forbidden))
    return from_expression(seq(outer, optional(seq(repeat(inner), outer))))


def bare_key_except(rules: RuleSet, keys: Collection[str], forbidden: str, hint: str) -> Expr:
    """One of `bare_keys`, of `NAME_LENGTH` characters at most.

    One count serves all the branches, so a key that departs early has less room than that.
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
    """Whether `quoted_key_except` can take these."""
    text = "".join(keys)
    is_short = all(len(key) <= limits.NAME_LENGTH for key in keys)
    has_escape = "\\" in text or quote.close[:1] in text or not (text.isascii() and text.isprintable())
    return is_short and quote.escapes != "none" and not has_escape


def quoted_key_except(rules: RuleSet, keys: Collection[str], quote: Quote, hint: str) -> Expr:
    """Where a key departs from `keys`, printable ASCII is not escaped, so no escape spells one of them."""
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
    plain = repeat(speller.plain())
    return seq(plain, repeat(seq(speller.escape(), plain)), speller.quote.close)


def _prefix_tree(
    rules: RuleSet, keys: Collection[str], prefix: str, leave: Callable[[str, str, bool], Expr], hint: str
) -> Expr:
    """What may follow a prefix of the keys. `leave` gives what may, other than their next characters."""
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
