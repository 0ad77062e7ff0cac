"""Recovers the text that a `Message` leaves out because its reply broke or was cut off.

That is the text of a broken call, or an end that the parser held back as the possible start of a marker.
Servers add it to the content or the reasoning, so that the client loses nothing.
"""

import logging
from bisect import bisect

from chat_formats import Message, Status
from chat_formats.adapters.protocol import paragraphs

_log = logging.getLogger("peg")


def content_of(message: Message, reply: str) -> str:
    """The content with all such text, for an API that has no other place for a broken call."""
    if message.status is Status.COMPLETE:
        return message.content
    _log.warning("The reply is %s.", message.status)
    return paragraphs(message.content + held_back(message, reply, "content"), broken_text(message, reply))


def reasoning_of(message: Message, reply: str) -> str:
    """The reasoning, with any end that was held back as the possible start of a marker."""
    return message.reasoning + held_back(message, reply, "reasoning")


def broken_text(message: Message, reply: str) -> str:
    """The text of the calls that broke or were cut off, each from its start to the message's next part."""
    ends = [*(part.start for part in message.parts), len(reply)]
    # Several broken calls in a row end at the same place. Going backward lets the first one's start win.
    start_before = {ends[bisect(ends, at, hi=len(ends) - 1)]: at for at in message._unfinished_starts[::-1]}
    texts = (reply[start:end].strip() for end, start in sorted(start_before.items()))
    return paragraphs(*texts) or ("" if held_back(message, reply) else message.unparsed)


def held_back(message: Message, reply: str, kind: str | None = None) -> str:
    """The end of a truncated reply that the parser held back as a possible marker, as the `<` of `If a <`.

    With a `kind`, it is empty unless the reply ends in a part of that kind.
    """
    if message.status is not Status.TRUNCATED or not message.unparsed or message._unfinished_starts:
        return ""
    last = message.parts[-1] if message.parts else None
    rest = reply[last.end :] if last and last.text and kind in (None, last.kind) else ""
    return rest if rest.strip() == message.unparsed.strip() else ""
