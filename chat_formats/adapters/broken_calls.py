"""Puts the text of a call that broke or was cut off into a whole response, which has no other place for it."""

import logging
from collections.abc import Iterator

from chat_formats import Message, NoteKind, Status
from chat_formats.adapters.protocol import paragraphs

_log = logging.getLogger("peg")


def content_of(message: Message, reply: str) -> str:
    """The content for a response that is not streamed.

    The text of a call that broke or was cut off is added, since such a response has no other place for it.
    """
    if message.status is Status.COMPLETE:
        return message.content
    _log.warning("The reply is %s. %s", message.status, message.error or "")
    return paragraphs(message.content, paragraphs(*_damaged_calls(message, reply)) or message.unparsed)


def _damaged_calls(message: Message, reply: str) -> Iterator[str]:
    """The text of each call that broke or was cut off. It lies in a gap between the message's parts."""
    breaks = [note.offset for note in message.notes if note.kind is NoteKind.BROKEN_CALL]
    edges = [0, *(edge for part in message.parts for edge in (part.start, part.end)), len(reply)]
    last = message.unfinished_call
    for start, end in zip(edges[::2], edges[1::2], strict=True):
        is_cut_off = last and end == len(reply) and (not breaks or last.name in reply[start:])
        if is_cut_off or any(start <= offset <= end for offset in breaks):
            yield reply[start:end].strip()
