"""Reads off a prompt where it leaves the model."""

from collections.abc import Sequence

from chat_formats.request import Start
from chat_formats.syntax import Syntax


def last_turn(prompt: str, headers: Sequence[str], stop: Sequence[str]) -> str | None:
    """What the prompt holds of the assistant's turn, if it ends in one with a known header."""
    begin = -1
    for header in headers:
        # A prompt's last line break is easily lost, as by a shell.
        header = header.rstrip()
        if (found := prompt.rfind(header, max(begin, 0))) >= 0:
            begin = found + len(header)
    if begin < 0:
        return None
    turn = prompt[begin:]
    return None if turn and any(map(turn.__contains__, stop)) else turn


def start_by_marker(prompt: str, syntax: Syntax) -> Start:
    """Without a known header, only a reasoning marker at the very end counts."""
    prompt = prompt.rstrip()
    ends: dict[str, Start] = {}
    for opener, close in syntax.reasoning_pairs:
        ends |= {
            close or syntax.content.open: Start.ANSWER if close else Start.CONTENT,
            opener: Start.REASONING,
        }
    return next(
        (start for text, start in ends.items() if text.strip() and prompt.endswith(text.strip())), Start.REPLY
    )


def start_after(turn: str, syntax: Syntax) -> Start:
    start, rest = Start.REPLY, turn.strip()
    for opener, close in syntax.reasoning_pairs if rest else ():
        opener, closer = opener.strip(), close.strip() or close or syntax.content.open.strip()
        if rest.startswith((opener, closer)):
            _, closed, after = turn.lstrip().partition(closer)
            if not closed:
                return Start.REASONING if rest == opener else Start.MID_REASONING
            start, rest = Start.ANSWER, (after if close else closer + after).strip()
            break
    if not rest:
        return start
    return Start.CONTENT if rest == syntax.content.open.strip() else Start.MID_CONTENT
