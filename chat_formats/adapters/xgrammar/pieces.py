"""The rules that respelling adds. They are small, so that they recur in later grammars and hit the cache."""

import string
import zlib
from hashlib import blake2b

from peg.base import charset
from peg.base.expressions import EMPTY, NEVER, Expr, Ref, Seq, alt, seq
from peg.gbnf.write import write_expression

LETTERS = charset.of(string.ascii_letters)
"""The characters with which most tokens continue after their first."""


class Pieces:
    """Collects the `bodies` of rules in xgrammar's notation, by their names.

    A new rule is named by a hash of its body, so the rules of several collections can be merged.
    """

    def __init__(self) -> None:
        self.bodies: dict[str, str] = {}

    def define(self, name: str, body: Expr, lookahead: Expr | None = None) -> Ref:
        """Defines a rule of this name. Whatever may follow the rule must agree with its `lookahead`."""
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
        """A rule for the body that xgrammar compiles once, and in the same way wherever it is used.

        The empty rules around it prevent two optimizations. The engine would inline a rule that calls no
        other, and would derive a lookahead for one that has a single use and is followed by something.
        """
        nothing = self.add(EMPTY)
        return self.add(seq(nothing, self.add(seq(nothing, body))))

    def settled(self, first: Expr, more: Expr, lookahead: Expr) -> Ref:
        """A rule for `first` and then `more`, whose masks the engine can take from its cache unchecked.

        A token that runs past the rule's end is allowed at once if it ends inside a text of the `lookahead`.
        So the grammar must accept every such text after the rule, but for its last character. Only a token
        that reaches that character is checked again. One that ends inside it is not, so it should be a single
        byte.
        """
        # The engine's cache holds one lookahead for each body. A dead branch with a hash makes bodies differ.
        never = self.define("_never", Seq((NEVER, Ref("_never"))))
        label = self.add(alt(EMPTY, seq(never, str(zlib.crc32(write_expression(lookahead).encode())))))
        # The engine trusts a lookahead only if its rule has one use, and something follows that use.
        return self.add(seq(self.add(seq(first, label, more), lookahead), self.add(EMPTY)))


def _written(body: Expr, lookahead: Expr | None) -> str:
    return write_expression(body) + (f" (=({write_expression(lookahead)}))" if lookahead else "")


def _name(text: str) -> str:
    """A name that only this text gets. None of a grammar's own names has an underscore."""
    return f"_{blake2b(text.encode(), digest_size=8).hexdigest()}"
