"""How the texts of two grammars differ."""

from collections.abc import Mapping

from attrs import field, frozen

from peg.base import charset
from peg.base.expressions import NEVER, Alt, Chars, Expr, Ref, Repeat, Rules, Seq, Token, alt, repeat, seq
from peg.definition.notation import quoted
from peg.gbnf.analysis import outline
from peg.gbnf.inclusion import Inclusion
from peg.gbnf.portable import portable
from peg.gbnf.simplify import NothingMatches, simplify, substitute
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
    _shown: tuple[str, ...] = field(default=("", ""), eq=False, repr=False)
    """`gained` and `lost` as a report shows them. The texts alone do not tell which parts are tokens."""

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
            nothing if text is None else shown or quoted(text)
            for text, shown in zip((self.gained, self.lost), self._shown, strict=True)
        )
        return f"gained: {gained}\nlost: {lost}"


def difference(old: Rules, new: Rules, token_texts: Mapping[int, str]) -> Difference:
    live_old, live_new = _live(old), _live(new)
    old, new = (
        _prepared(live_old, _barred_only_in(new, live_new, old)),
        _prepared(live_new, _barred_only_in(old, live_old, new)),
    )
    symbols = Symbols(token_texts)
    outcomes = Inclusion(new, old, symbols).outcome(), Inclusion(old, new, symbols).outcome()
    gained, lost = (None if each.text is None else symbols.spelled(each.text) for each in outcomes)
    shown = tuple(symbols.shown(each.text or []) for each in outcomes)
    unsettled = [each.searched for each in outcomes if each.searched is not None]
    return Difference(gained, lost, min(unsettled, default=None), shown)


def _prepared(live: Rules, free: list[Token]) -> Rules:
    """The rules as `Inclusion` takes them. The `free` tokens become characters of their free text."""

    def widened(leaf: Expr) -> Expr:
        return alt(leaf, *free) if type(leaf) is Chars and charset.is_wide(leaf.chars) else leaf

    return _with_counts_named(portable({name: substitute(body, widened) for name, body in live.items()}))


def _barred_only_in(rules: Rules, live: Rules, others: Rules) -> list[Token]:
    """The tokens that `rules` keep out of free text, by naming them in an unused rule, and `others` do not.

    No text of `rules` holds one. So letting the others write them can show a difference, and cannot hide one.
    """
    allowed = _named_tokens(live) | _named_tokens(others)
    return [token for token in _named_tokens(rules) if token not in allowed]


def _live(rules: Rules) -> Rules:
    """The rules without those that are unused or match nothing."""
    try:
        return simplify(rules)
    except NothingMatches:
        return {"root": NEVER}


def _named_tokens(rules: Rules) -> dict[Token, None]:
    leaves = (leaf for body in rules.values() for leaf in outline(body).terminals)
    return dict.fromkeys(Token(leaf.token) for leaf in leaves if type(leaf) is Token)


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
