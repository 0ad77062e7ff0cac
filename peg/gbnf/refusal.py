"""Says where a grammar refuses a text, in which rule, and what it would have taken there."""

from bisect import bisect

from peg.base.expressions import Chars
from peg.definition.notation import quoted
from peg.gbnf.program import RETURN, Place, Terminal
from peg.gbnf.recognize import Recognizer
from peg.gbnf.stacks import Stacks
from peg.gbnf.write import write_expression
from peg.parsing import failure


def refusal(recognizer: Recognizer, text: str) -> failure.Failure:
    length, state = recognizer.longest_prefix(text)
    terminals = [top for top in state.tops if isinstance(top, Terminal)]
    terminals.sort(key=lambda top: (chr(top.edges[-1] - 1).isspace(), _described(top)))  # Whitespace last.
    expected = [*dict.fromkeys(map(_described, terminals))]
    if state.can_end:
        expected.append("the end of input")
    rule = "root"
    if length and (place := _waiting(recognizer.longest_prefix(text[: length - 1])[1], text[length - 1])):
        rule = recognizer.program.rule_of(place)
    return failure.Failure.at(failure.Place().after(text[:length]), text[length:], tuple(expected), rule=rule)


def _waiting(state: Stacks, char: str) -> Place | None:
    """A place in the innermost rule that is begun, and not over, once the character is read."""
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
    """What is left of a literal, or a class."""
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
