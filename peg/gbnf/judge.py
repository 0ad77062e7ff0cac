"""Runs a grammar on symbols, for a search that tries many texts on it, and counts the work."""

from bisect import bisect
from collections.abc import Iterable

from peg.base.expressions import Expr, Ref, Rules
from peg.gbnf.analysis import Analysis
from peg.gbnf.program import Edges, Program, Terminal
from peg.gbnf.stacks import DEAD, FINISHED, Automaton, Stacks
from peg.gbnf.symbols import Symbols, examples

_TOPS_PER_STEP = 8


class Judge:
    """Its states are stacks that are not yet closed, so they still show which rules are about to begin."""

    def __init__(self, rules: Rules, symbols: Symbols) -> None:
        program = Program(Analysis(rules))
        self._automaton = Automaton(program)
        self._symbols = symbols
        self._rules = {name: program.rule(Ref(name)) for name in rules}
        self._names = {rule: name for name, rule in self._rules.items()}
        self._moves: dict[tuple[Stacks, int], Stacks] = {}
        self._calls: dict[Stacks, dict[str, Stacks]] = {}
        self._examples: dict[tuple[Stacks, Expr], list[int]] = {}
        self._tops_tried = 0
        self.closed = self._automaton.closed

    @property
    def steps(self) -> int:
        """The work done so far."""
        return self._automaton.size + self._tops_tried // _TOPS_PER_STEP

    def start(self, rule: str) -> Stacks:
        return self._automaton.push(self._rules[rule].entry, FINISHED)

    def after(self, state: Stacks, symbols: Iterable[int]) -> Stacks:
        for symbol in symbols:
            self._tops_tried += 1
            if (state := self._moves.get(key := (self.closed(state), symbol)) or self._move(*key)) is DEAD:
                break
        return state

    def accepts(self, state: Stacks, symbols: Iterable[int]) -> bool:
        return self.closed(self.after(state, symbols)).can_end

    def calls(self, state: Stacks) -> dict[str, Stacks]:
        """The rules that can begin in a state, outermost first, each with the state in which it ends."""
        if state not in self._calls:
            calls = self._automaton.calls(state)
            self._tops_tried += len(calls)
            self._calls[state] = {self._names[rule]: calls[rule] for rule in calls if rule in self._names}
        return self._calls[state]

    def examples(self, state: Stacks, terminal: Expr) -> list[int]:
        """A symbol of the terminal for each way in which the state can go on."""
        if (key := (self.closed(state), terminal)) not in self._examples:
            classes = {edges for edges, _, _ in self._terminals(key[0])}
            self._tops_tried += len(classes) * sum(map(len, classes))
            self._examples[key] = examples(self._symbols.edges(terminal), [*classes])
        return self._examples[key]

    def _move(self, closed: Stacks, symbol: int) -> Stacks:
        moved = [
            self._automaton.push(top.next, below)
            for edges, top, below in self._terminals(closed)
            if bisect(edges, symbol) & 1
        ]
        return self._moves.setdefault((closed, symbol), self._automaton.union(moved))

    def _terminals(self, closed: Stacks) -> list[tuple[Edges, Terminal, Stacks]]:
        self._tops_tried += len(closed.tops)
        return [
            (top.edges if top.token is None else self._symbols.edges(top.token), top, below)
            for top, below in closed.tops.items()
            if type(top) is Terminal
        ]
