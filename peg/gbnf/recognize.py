"""Tells whether a grammar accepts a text and, if it does not, where and why it refuses."""

from bisect import bisect
from collections import defaultdict

from peg.base.expressions import Chars, Rules
from peg.definition.notation import quoted
from peg.gbnf.analysis import Analysis
from peg.gbnf.program import RETURN, Place, Program, Terminal
from peg.gbnf.stacks import DEAD, Automaton, Stacks
from peg.gbnf.write import write_expression
from peg.parsing import failure

_TABLE_ENTRIES = 100_000


class Recognizer:
    """Runs a grammar over texts. It caches a bounded number of transitions, and threads can share it."""

    def __init__(self, rules: Rules) -> None:
        self.program = Program(Analysis(rules))
        self._tables = self._new_tables()

    def _new_tables(self) -> tuple[Automaton, defaultdict[Stacks, dict[str, Stacks]]]:
        return Automaton(self.program), defaultdict(dict)

    def accepts(self, text: str) -> bool:
        length, state = self.longest_prefix(text)
        return length == len(text) and state.can_end

    def longest_prefix(self, text: str) -> tuple[int, Stacks]:
        """The length of the longest prefix that some accepted text begins with, and the state after it."""
        automaton, moves = self._tables
        state, room, length = automaton.start, _TABLE_ENTRIES, len(text)
        for place, char in enumerate(text):
            row = moves[state]
            if char not in row:
                row[char] = automaton.after_character(state, ord(char))
                automaton.size += 1
                if automaton.size > room:
                    # New tables must redo the work that deep stacks had shared, so they get more room.
                    automaton, moves = self._new_tables()
                    room = min(2 * room, 16 * _TABLE_ENTRIES)
            if row[char] is DEAD:
                length = place
                break
            state = row[char]
        if self._tables[0].size > _TABLE_ENTRIES:
            self._tables = self._new_tables()
        return length, state


def refusal(recognizer: Recognizer, text: str) -> failure.Failure:
    """Says where a grammar refuses a text, in which rule, and what it would have accepted there."""
    length, state = recognizer.longest_prefix(text)
    terminals = [top for top in state.tops if isinstance(top, Terminal)]
    terminals.sort(key=lambda top: (chr(top.edges[-1] - 1).isspace(), _described(top)))  # Whitespace last.
    expected = [*dict.fromkeys(map(_described, terminals))]
    if state.can_end:
        expected.append("the end of input")
    rule = "root"
    if length and (
        place := _innermost_open_place(recognizer.longest_prefix(text[: length - 1])[1], text[length - 1])
    ):
        rule = recognizer.program.rule_of(place)
    return failure.Failure.at(failure.Place().after(text[:length]), text[length:], tuple(expected), rule=rule)


def _innermost_open_place(state: Stacks, char: str) -> Place | None:
    """A place in the innermost rule that has begun and is not over once the character is read."""
    pushes = [
        (top.next, below)
        for top, below in state.tops.items()
        if isinstance(top, Terminal) and bisect(top.edges, ord(char)) & 1
    ]
    for place, below in pushes:
        if place is not RETURN:
            return place
        pushes += below.tops.items()
    return None


def _described(terminal: Terminal) -> str:
    """What a terminal expects, for an error: the rest of its literal, or its class."""
    text = ""
    place: Place = terminal
    while (
        isinstance(place, Terminal)
        and place.edges[1:] == (place.edges[0] + 1,)
        and len(text) < failure.CONTEXT
    ):
        text, place = text + chr(place.edges[0]), place.next
    ranges = zip(terminal.edges[::2], terminal.edges[1::2], strict=True)
    return quoted(text) if text else write_expression(Chars(tuple((low, end - 1) for low, end in ranges)))
