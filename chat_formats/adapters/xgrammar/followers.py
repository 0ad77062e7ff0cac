"""Finds the characters that may come right after some rules, which is a lookahead for them."""

from collections import defaultdict
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple, TypeAlias

from peg.base import charset
from peg.base.charset import CharSet
from peg.base.expressions import Alt, Chars, Expr, Ref, Repeat, Rules, Seq, Text
from peg.gbnf.analysis import outline

_Next: TypeAlias = frozenset[CharSet | str | None]
"""What may come next at a place in a body: one of some characters, a rule by its name, or the body's end."""


class _Places(NamedTuple):
    first: _Next
    after: dict[str, _Next]
    """For each rule that the body uses."""


def followers(rules: Rules, names: Iterable[str]) -> CharSet | None:
    """All characters that may follow one of the named rules, and perhaps more. `None` if the text may end."""
    users = defaultdict(list)
    for user, body in rules.items():
        for name in outline(body).references:
            users[name].append(user)
    ending, following = [*names], set[CharSet | str | None]()
    seen = set(ending)
    for name in ending:
        for user in users[name]:
            following |= (after := _places(rules[user]).after[name])
            if None in after and user not in seen:
                seen.add(user)
                ending.append(user)
    if "root" in seen:
        return None
    for name in (beginning := [each for each in following if isinstance(each, str)]):
        following |= (fresh := _places(rules[name]).first - following)
        beginning += [each for each in fresh if isinstance(each, str)]
    return charset.union(*(each for each in following if isinstance(each, tuple)))


@lru_cache(16384)
def _places(body: Expr) -> _Places:
    """What may come at each place in a body, if any rule can be empty."""
    after: dict[str, _Next] = {}

    def before(expr: Expr, then: _Next) -> _Next:
        if type(expr) is Ref:
            after[expr.name] = after.get(expr.name, then) | then
            return then | {expr.name}
        match expr:
            case Seq(items):
                for item in reversed(items):
                    then = before(item, then)
            case Text(text) if text:
                return frozenset({((ord(text[0]), ord(text[0])),)})
            case Alt(options):
                return frozenset().union(*[before(option, then) for option in options])
            case Chars(chars):
                return frozenset({chars})
            case Repeat(item, _, most):
                return then | before(item, then if most == 1 else then | _places(item).first - {None})
        return then

    return _Places(before(body, frozenset({None})), after)
