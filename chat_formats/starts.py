"""Works out from the end of a prompt where the reply begins, which is a `Start`.

For a format whose reasoning stands in `<think>` tags, the prompt's last turn may hold:

    (nothing)                  Start.REPLY
    <think>                    Start.REASONING
    <think>Let me              Start.MID_REASONING
    <think></think>            Start.ANSWER
    <think></think>It is       Start.MID_CONTENT
"""

from collections.abc import Sequence

from chat_formats.combinators import Reply
from chat_formats.combinators.analysis import written
from chat_formats.combinators.markers import Marker
from chat_formats.request import Start
from peg.definition.nodes import Choice


def last_turn(prompt: str, headers: Sequence[str], stop: Sequence[str]) -> str | None:
    """The text after the last of the assistant's headers, or `None` if the prompt ends in no such turn."""
    begin = -1
    for header in headers:
        # A prompt's last line break is easily lost, as by a shell.
        header = header.rstrip()
        if (found := prompt.rfind(header, max(begin, 0))) >= 0:
            begin = found + len(header)
    if begin < 0:
        return None
    turn = prompt[begin:]
    has_ended = turn and any(map(turn.__contains__, stop))
    return None if has_ended else turn


def start_in_turn(turn: str, reply: Reply) -> Start:
    """Where the model goes on, if the prompt has already written this much of its turn."""
    content_opener = reply.content.open.text.strip()
    start, rest = Start.REPLY, turn.strip()
    for opener, close in reasoning_pairs(reply) if rest else ():
        # A closer may be mere whitespace. If there is none at all, the opener of content ends reasoning.
        opener, closer = opener.strip(), close.strip() or close or content_opener
        if rest.startswith((opener, closer)):
            _, closed, after = turn.lstrip().partition(closer)
            if not closed:
                return Start.REASONING if rest == opener else Start.MID_REASONING
            start, rest = Start.ANSWER, (after if close else closer + after).strip()
            break
    if not rest:
        return start
    return Start.CONTENT if rest == content_opener else Start.MID_CONTENT


def start_by_marker(prompt: str, reply: Reply) -> Start:
    """For a prompt without a known header, in which only a marker of reasoning at the very end counts."""
    start_after: dict[str, Start] = {}
    for opener, closer in reasoning_pairs(reply):
        if closer:
            start_after[closer] = Start.ANSWER
        else:
            start_after[reply.content.open.text] = Start.CONTENT
        start_after[opener] = Start.REASONING
    prompt = prompt.rstrip()
    for marker, start in start_after.items():
        if marker.strip() and prompt.endswith(marker.strip()):
            return start
    return Start.REPLY


def reasoning_pairs(reply: Reply) -> list[tuple[str, str]]:
    """Each opener of reasoning that a prompt may hold, with its closer. The usual pair comes first."""
    if (span := reply.reasoning) is None:
        return []
    pairs = [*zip(_alternatives(span.open), _alternatives(span.close), strict=False)]
    return pairs or [(span.open.text, span.close.text or reply.between.text)]


def _alternatives(marker: Marker) -> list[str]:
    """The text of each branch of a marker that is a choice, even of those that only a parser takes."""
    branches = marker.whole.parts if isinstance(marker.whole.node, Choice) else ()
    return [written(branch.as_read()) for branch in branches]
