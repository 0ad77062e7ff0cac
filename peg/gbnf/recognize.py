"""Whether a text is in a grammar's language."""

from collections import defaultdict

from peg.base.expressions import Rules
from peg.gbnf.analysis import Analysis
from peg.gbnf.program import Program
from peg.gbnf.stacks import DEAD, Automaton, Stacks

_TABLE_ENTRIES = 100_000


class Recognizer:
    """Remembers a bounded number of moves from one text to the next. Threads can share it."""

    def __init__(self, rules: Rules) -> None:
        self.program = Program(Analysis(rules))
        self._tables = self._new_tables()

    def _new_tables(self) -> tuple[Automaton, defaultdict[Stacks, dict[str, Stacks]]]:
        return Automaton(self.program), defaultdict(dict)

    def accepts(self, text: str) -> bool:
        length, state = self.longest_prefix(text)
        return length == len(text) and state.can_end

    def longest_prefix(self, text: str) -> tuple[int, Stacks]:
        """How much of the text can begin one of the language, and the state after that."""
        automaton, moves = self._tables
        state, room, length = automaton.start, _TABLE_ENTRIES, len(text)
        for place, char in enumerate(text):
            row = moves[state]
            if char not in row:
                row[char] = automaton.after_character(state, ord(char))
                automaton.size += 1
                if automaton.size > room:
                    # The room grows, since work that deep stacks had shared must now be done again.
                    automaton, moves = self._new_tables()
                    room = min(2 * room, 16 * _TABLE_ENTRIES)
            if row[char] is DEAD:
                length = place
                break
            state = row[char]
        if self._tables[0].size > _TABLE_ENTRIES:
            self._tables = self._new_tables()
        return length, state
