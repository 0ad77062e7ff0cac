"""Finds the text of the calls that broke or were cut off. A whole response has it in the content."""

import logging
from bisect import bisect

from chat_formats import Message, Status
from chat_formats.adapters.protocol import paragraphs

_log = logging.getLogger("peg")


def content_of(message: Message, reply: str) -> str:
    """The content for a response that is not streamed, which has no other place for a broken call."""
    if message.status is Status.COMPLETE:
        return message.content
    _log.warning("The reply is %s.", message.status)
    return paragraphs(message.content, broken_text(message, reply))


def broken_text(message: Message, reply: str) -> str:
    """The text of each such call, from its start to the message's next part."""
    ends = [*(part.start for part in message.parts), len(reply)]
    start_before = {ends[bisect(ends, at, hi=len(ends) - 1)]: at for at in message._unfinished_starts[::-1]}
    texts = (reply[start:end].strip() for end, start in sorted(start_before.items()))
    return paragraphs(*texts) or message.unparsed
