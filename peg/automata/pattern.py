"""The strings in which a JSON Schema pattern finds a match."""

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
    """The strings in which both ECMA-262 and Python's `re` find a match.

    Raises `UnsupportedPattern`, or `LimitError`.
    """
    return _Compiler(pattern).search()


@remembered(CACHED)
def from_whole_pattern(pattern: str, ignore_case: bool) -> Dfa:
    """The strings that match from end to end."""
    return _Compiler(pattern, is_judged=False, ignore_case=ignore_case).whole()


class _Compiler:
    def __init__(self, text: str, *, is_judged: bool = True, ignore_case: bool = False) -> None:
        self._budget = AutomatonBudget()
        self._pattern = read_pattern(text, self._budget, is_judged=is_judged, ignore_case=ignore_case)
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
        """An anchor or a boundary inside sees the character before, so each kind of it has a condition."""
        inner = _references(look.body)
        assertions = [self._pattern.assertions.get(reference) for reference in inner]
        if any(isinstance(assertion, Lookaround) and assertion.behind for assertion in assertions):
            raise UnsupportedPattern("a lookahead in the pattern holds a lookbehind")
        contexts = {"": of_length(0, 0), " ": of_length(1, None)} if inner else {"": ANYTHING}
        if inner & self._depends_on_words:
            contexts |= {side.sample: side.before - contexts[""] for side in _sides()}
        nfa = ConditionalNfa(self._meanings, self._budget)
        entry = nfa.expression(look.body, nfa.matched)
        languages = {before: nfa.language(entry, sample) for sample, before in contexts.items()}
        return [Condition(before, ~after if look.negated else after) for before, after in languages.items()]


def _references(expr: Expr) -> set[Ref]:
    return {part for part in walk(expr) if isinstance(part, Ref)}


def _add_search(nfa: ConditionalNfa, expr: Expr) -> int:
    """Anchors at the two ends, where most patterns have them, need no conditions."""
    items = expr.items if isinstance(expr, Seq) else (expr,)
    at_start, at_end = items[0] == START, items[-1] == END
    entry = nfa.expression(seq(*items[at_start : len(items) - at_end]), FINAL if at_end else nfa.matched)
    return entry if at_start else nfa.automaton(ANYTHING, entry)


@frozen
class _Side:
    """A kind of character beside a word boundary, with the texts that end, and that begin, with one."""

    sample: str
    before: Dfa
    after: Dfa


@remembered(CACHED)
def _sides() -> tuple[_Side, _Side, _Side]:
    """Word characters, those that only Python counts as such, and all others with the text's edge."""
    word = shorthand("w", wide=False)
    disputed = charset.difference(shorthand("w", wide=True), word)
    first, second = (
        _Side(sample, concat(ANYTHING, character), concat(character, ANYTHING))
        for sample, character in [
            ("a", from_expression(Chars(word))),
            ("é", from_expression(Chars(disputed))),
        ]
    )
    return first, second, _Side(" ", ~(first.before | second.before), ~(first.after | second.after))


def _boundary(boundary: Boundary) -> list[Condition]:
    word, _, other = _sides()

    def is_boundary(left: _Side, right: _Side) -> bool:
        return left != right if boundary.wide != boundary.negated else {left, right} == {word, other}

    pairs = product(_sides(), repeat=2)
    return [Condition(a.before, b.after) for a, b in pairs if is_boundary(a, b) != boundary.negated]
