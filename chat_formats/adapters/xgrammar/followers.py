"""Computes FOLLOW sets: the characters that may come right after a part of a grammar, for its lookahead."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple, TypeAlias

from peg.base import charset
from peg.base.cache import cached_while_in_use
from peg.base.charset import CharSet
from peg.base.expressions import Alt, Chars, Expr, Ref, Repeat, Rules, Seq, Text
from peg.base.recursion import reached_from
from peg.gbnf.analysis import outline

_Next: TypeAlias = frozenset[CharSet | str | None]
"""What may come next in a body: a set of characters, a rule's name, or `None` for the body's end."""


class _Places(NamedTuple):
    first: _Next
    """What the body may begin with."""
    after: dict[str | CharSet, _Next]
    """What may follow each rule and each character class that the body uses."""


def followers(rules: Rules, parts: Iterable[str | CharSet]) -> CharSet | None:
    """A superset of the characters that may follow these rules or classes, or `None` if the text may end."""
    users = defaultdict[str | CharSet, list[str]](list)
    for user, body in rules.items():
        for name in outline(body).references:
            users[name].append(user)
        for leaf in outline(body).terminals:
            if type(leaf) is Chars:
                users[leaf.chars].append(user)
    following = set[CharSet | str | None]()

    def ended_by(part: str | CharSet) -> Iterator[str]:
        """The rules that may end with this part. What follows it inside any rule is noted on the way."""
        for user in users[part]:
            following.update(after := _places(rules[user]).after[part])
            if None in after:
                yield user

    if "root" in reached_from(parts, ended_by):
        return None
    firsts = reached_from(following, lambda each: _places(rules[each]).first if isinstance(each, str) else ())
    return charset.union(*(each for each in firsts if isinstance(each, tuple)))


@cached_while_in_use
def _places(body: Expr) -> _Places:
    """What may come at each place in a body. To be safe, it assumes that every rule can be empty."""
    after: dict[str | CharSet, _Next] = {}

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
                after[chars] = after.get(chars, then) | then
                return frozenset({chars})
            case Repeat(item, _, most):
                return then | before(item, then if most == 1 else then | _places(item).first - {None})
        return then

    return _Places(before(body, frozenset({None})), after)
