"""Compiles a regular expression to a DFA. `regex_parser` reads it, and `conditions` handles assertions."""

from itertools import product

from attrs import frozen

from peg.automata.budget import CACHED, AutomatonBudget, remembered
from peg.automata.conditions import Condition, ConditionalNfa, Meanings
from peg.automata.dfa import ANYTHING, Dfa
from peg.automata.languages import concat, from_expression, from_texts, of_length
from peg.automata.nfa import FINAL
from peg.automata.regex_parser import (
    END,
    LAST_LINE_END,
    START,
    Boundary,
    Lookaround,
    UnsupportedPattern,
    read_pattern,
    shorthand,
)
from peg.base import charset
from peg.base.expressions import Alt, Chars, Expr, Ref, Seq, seq, walk


@remembered(CACHED)
def from_pattern(pattern: str) -> Dfa:
    """The strings in which both ECMA-262 and Python's `re` find a match, as JSON Schema's `pattern` asks.

    Raises `UnsupportedPattern` or `LimitError`.
    """
    return _Compiler(pattern).search()


@remembered(CACHED)
def from_whole_pattern(pattern: str, ignore_case: bool) -> Dfa:
    """The strings that the pattern matches from end to end, as ECMA-262 reads it."""
    return _Compiler(pattern, for_validators=False, ignore_case=ignore_case).whole()


class _Compiler:
    """Parses a pattern and turns its assertions into conditions. `search` or `whole` then builds the DFA."""

    def __init__(self, text: str, *, for_validators: bool = True, ignore_case: bool = False) -> None:
        self._budget = AutomatonBudget()
        self._pattern = read_pattern(
            text, self._budget, for_validators=for_validators, ignore_case=ignore_case
        )
        self._meanings: Meanings = {
            START: [Condition(before=of_length(0, 0))],
            END: [Condition(after=of_length(0, 0))],
            LAST_LINE_END: [Condition(after=from_texts(["", "\n"]))],
        }
        self._depends_on_words: set[Ref] = set()
        for reference, assertion in self._pattern.assertions.items():  # Inner ones come first.
            if isinstance(assertion, Boundary) or _references(assertion.body) & self._depends_on_words:
                self._depends_on_words.add(reference)
            self._meanings[reference] = self._conditions(assertion)

    def search(self) -> Dfa:
        nfa, expr = ConditionalNfa(self._meanings, self._budget), self._pattern.expr
        options = expr.options if isinstance(expr, Alt) else (expr,)
        return nfa.language(nfa.node(skips=[_add_search(nfa, option) for option in options]))

    def whole(self) -> Dfa:
        expr, assertions = self._pattern.expr, self._pattern.assertions
        for option in expr.options if isinstance(expr, Alt) else (expr,):
            ends = (option.items[0], option.items[-1]) if isinstance(option, Seq) else (option, option)
            before, after = (assertions.get(end) if isinstance(end, Ref) else None for end in ends)
            if after or isinstance(before, Boundary) or (before and before.behind):
                raise UnsupportedPattern("it cannot look beyond its match; use peek or negate for that")
        nfa = ConditionalNfa(self._meanings, self._budget)
        return nfa.language(nfa.expression(expr, FINAL))

    def _conditions(self, assertion: Boundary | Lookaround) -> list[Condition]:
        if isinstance(assertion, Boundary):
            return _boundary(assertion)
        return self._lookbehind(assertion) if assertion.behind else self._lookahead(assertion)

    def _lookbehind(self, look: Lookaround) -> list[Condition]:
        if _references(look.body) - {START}:
            raise UnsupportedPattern("a lookbehind in the pattern holds another assertion")
        nfa = ConditionalNfa(self._meanings, self._budget)
        before = nfa.language(nfa.automaton(ANYTHING, nfa.expression(look.body, FINAL)))
        return [Condition(before=~before if look.negated else before)]

    def _lookahead(self, look: Lookaround) -> list[Condition]:
        """The conditions for a lookahead.

        An anchor or a word boundary inside it depends on the character before it. So there is one condition
        for each kind of character that can stand there, with the body compiled after a sample of that kind.
        """
        inner = _references(look.body)
        assertions = [self._pattern.assertions.get(reference) for reference in inner]
        if any(isinstance(assertion, Lookaround) and assertion.behind for assertion in assertions):
            raise UnsupportedPattern("a lookahead in the pattern holds a lookbehind")
        contexts = {"": of_length(0, 0), " ": of_length(1, None)} if inner else {"": ANYTHING}
        if inner & self._depends_on_words:
            contexts |= {side.sample: side.before - contexts[""] for side in _neighbours()}
        nfa = ConditionalNfa(self._meanings, self._budget)
        entry = nfa.expression(look.body, nfa.matched)
        languages = {before: nfa.language(entry, sample) for sample, before in contexts.items()}
        return [Condition(before, ~after if look.negated else after) for before, after in languages.items()]


def _references(expr: Expr) -> set[Ref]:
    return {part for part in walk(expr) if isinstance(part, Ref)}


def _add_search(nfa: ConditionalNfa, expr: Expr) -> int:
    """Adds nodes that match `expr` anywhere in a text, and returns their entry.

    Anchors at the two ends, where most patterns have them, are handled here without conditions.
    """
    items = expr.items if isinstance(expr, Seq) else (expr,)
    at_start, at_end = items[0] == START, items[-1] == END
    entry = nfa.expression(seq(*items[at_start : len(items) - at_end]), FINAL if at_end else nfa.matched)
    return entry if at_start else nfa.automaton(ANYTHING, entry)


@frozen
class _Neighbour:
    """A kind of character beside a word boundary.

    `before` holds the texts that end with such a character, and `after` those that begin with one.
    """

    sample: str
    before: Dfa
    after: Dfa


@remembered(CACHED)
def _neighbours() -> tuple[_Neighbour, _Neighbour, _Neighbour]:
    """The three kinds: ASCII word characters, those that only Python counts as such, and all others.

    The edge of the text belongs to the last kind.
    """
    word = shorthand("w", wide=False)
    disputed = charset.difference(shorthand("w", wide=True), word)
    first, second = (
        _Neighbour(sample, concat(ANYTHING, character), concat(character, ANYTHING))
        for sample, character in [
            ("a", from_expression(Chars(word))),
            ("é", from_expression(Chars(disputed))),
        ]
    )
    return first, second, _Neighbour(" ", ~(first.before | second.before), ~(first.after | second.after))


def _boundary(boundary: Boundary) -> list[Condition]:
    r"""One condition for each pair of neighbours between which `\b`, or `\B`, holds."""
    word, _, other = _neighbours()

    def is_boundary(left: _Neighbour, right: _Neighbour) -> bool:
        if boundary.wide != boundary.negated:
            return left != right  # It is one to at least one of ECMA-262 and Python.
        return {left, right} == {word, other}  # It is one to both.

    pairs = product(_neighbours(), repeat=2)
    return [Condition(a.before, b.after) for a, b in pairs if is_boundary(a, b) != boundary.negated]
