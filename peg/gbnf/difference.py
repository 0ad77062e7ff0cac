"""How the texts of two grammars differ."""

from collections.abc import Mapping

from attrs import frozen

from peg.base.expressions import Alt, Expr, Ref, Repeat, Rules, Seq, alt, repeat, seq
from peg.definition.notation import quoted, visible
from peg.gbnf.inclusion import Inclusion
from peg.gbnf.portable import portable
from peg.gbnf.simplify import simplify
from peg.gbnf.symbols import Symbols
from peg.gbnf.write import write_expression


@frozen
class Difference:
    """The outcome of `old.diff(new)`. It is true if a text was gained or lost, and prints as a report."""

    gained: str | None
    """A shortest text that only the new grammar takes, or `None` if none was found."""
    lost: str | None
    """A shortest text that only the old grammar takes, or `None` if none was found."""
    searched: int | None = None
    """If the search ran out of steps: a `None` holds only for texts shorter than this."""

    @property
    def is_exact(self) -> bool:
        """Whether each `None` is proved, for texts of any length."""
        return self.searched is None

    def __bool__(self) -> bool:
        return self.gained is not None or self.lost is not None

    def __str__(self) -> str:
        if self.is_exact and not self:
            return "the grammars take the same texts"
        nothing = (
            "nothing" if self.is_exact else f"nothing under {self.searched:,} characters; not proved beyond"
        )
        gained, lost = (
            nothing if text is None else visible(quoted(text)) for text in (self.gained, self.lost)
        )
        return f"gained: {gained}\nlost: {lost}"


def difference(old: Rules, new: Rules, token_texts: Mapping[int, str]) -> Difference:
    old, new = (_with_counts_named(portable(simplify(rules))) for rules in (old, new))
    symbols = Symbols(token_texts)
    outcomes = Inclusion(new, old, symbols).outcome(), Inclusion(old, new, symbols).outcome()
    gained, lost = (None if each.text is None else symbols.spelled(each.text) for each in outcomes)
    unsettled = [each.searched for each in outcomes if each.searched is not None]
    return Difference(gained, lost, min(unsettled, default=None))


def _with_counts_named(rules: Rules) -> Rules:
    """Makes a rule of each count such as `x{0,999}`, so that it is compared once and not wherever it stands.

    The rule's name is its text, which no other rule can have.
    """
    counts: Rules = {}

    def named(expr: Expr) -> Expr:
        match expr:
            case Seq(items):
                return seq(*map(named, items))
            case Alt(options):
                return alt(*map(named, options))
            case Repeat(_, least, most) if max(least, most or 0) > 1:
                counts[name := write_expression(expr)] = expr
                return Ref(name)
            case Repeat(item, least, most):
                return repeat(named(item), least, most)
        return expr

    return {name: named(body) for name, body in rules.items()} | counts
