"""The rules that respelling adds to a grammar. They are small, so that they recur in the next request's."""

import string
import zlib
from hashlib import blake2b

from peg.base import charset
from peg.base.expressions import EMPTY, NEVER, Expr, Ref, Seq, alt, seq
from peg.gbnf.write import write_expression

LETTERS = charset.of(string.ascii_letters)
"""What most tokens go on with, after their first character."""


class Pieces:
    """Collects the `bodies` of rules in xgrammar's notation, by their names.

    A new rule is named after its body. So the rules that were made for different grammars can be merged.
    """

    def __init__(self) -> None:
        self.bodies: dict[str, str] = {}

    def define(self, name: str, body: Expr, lookahead: Expr | None = None) -> Ref:
        """A rule with this name. All that may follow it must fit its `lookahead`, as far as both go."""
        self.bodies[name] = _written(body, lookahead)
        return Ref(name)

    def add(self, body: Expr, lookahead: Expr | None = None) -> Ref:
        text = _written(body, lookahead)
        self.bodies[name := _name(text)] = text
        return Ref(name)

    def loop(self, steps: list[Expr], last: Expr, lookahead: Expr | None) -> Ref:
        """A rule for any number of the `steps`, and then `last`. It calls itself after each step."""
        again = Ref(_name("*" + _written(Seq((alt(*steps), last)), lookahead)))
        return self.define(again.name, alt(*(seq(step, again) for step in steps), last), lookahead)

    def apart(self, body: Expr) -> Ref:
        """A rule that xgrammar compiles once, and in the same way wherever it is used.

        It would copy a rule that calls no other into its users, and would work out a lookahead for one that
        has a single use and is followed by something.
        """
        nothing = self.add(EMPTY)
        return self.add(seq(nothing, self.add(seq(nothing, body))))

    def settled(self, first: Expr, more: Expr, lookahead: Expr) -> Ref:
        """A rule for `first` and `more`, whose masks the engine caches and need not check where it is used.

        A token that runs on past the rule is allowed if it ends inside a text of the `lookahead`. So such a
        text must be free to follow, up to its last character. Only a token that gets to that is tried again.
        A token can also end inside that last character, if it has several bytes.
        """
        # The cache has room for one lookahead for each body. A dead branch makes the bodies differ.
        never = self.define("_never", Seq((NEVER, Ref("_never"))))
        label = self.add(alt(EMPTY, seq(never, str(zlib.crc32(write_expression(lookahead).encode())))))
        # The engine allows a token by a lookahead only if the rule has one use, and something follows that.
        return self.add(seq(self.add(seq(first, label, more), lookahead), self.add(EMPTY)))


def _written(body: Expr, lookahead: Expr | None) -> str:
    return write_expression(body) + (f" (=({write_expression(lookahead)}))" if lookahead else "")


def _name(text: str) -> str:
    """A name that only this text gets. None of a grammar's own names has an underscore."""
    return f"_{blake2b(text.encode(), digest_size=8).hexdigest()}"
