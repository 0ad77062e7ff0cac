"""Whether a text is in a grammar's language."""

from collections import defaultdict

from peg.base.expressions import Rules
from peg.gbnf.program import Program
from peg.gbnf.stacks import DEAD, Automaton, Stacks

_TABLE_ENTRIES = 100_000


class Recognizer:
    """Remembers a bounded number of moves from one text to the next. Threads can share it."""

    def __init__(self, rules: Rules) -> None:
        self._program = Program(rules)
        self._tables = self._new_tables()

    def _new_tables(self) -> tuple[Automaton, defaultdict[Stacks, dict[str, Stacks]]]:
        return Automaton(self._program), defaultdict(dict)

    def accepts(self, text: str) -> bool:
        automaton, moves = self._tables
        state = automaton.start
        room = _TABLE_ENTRIES
        for char in text:
            row = moves[state]
            if char not in row:
                if state is DEAD:
                    break
                row[char] = automaton.after_character(state, ord(char))
                automaton.size += 1
                if automaton.size > room:
                    # The room grows, since work that deep stacks had shared must now be done again.
                    automaton, moves = self._new_tables()
                    room = min(2 * room, 16 * _TABLE_ENTRIES)
            state = row[char]
        if self._tables[0].size > _TABLE_ENTRIES:
            self._tables = self._new_tables()
        return state.can_end
