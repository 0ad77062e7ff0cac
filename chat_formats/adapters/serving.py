"""What the plug-ins for vLLM and SGLang share.

Neither server passes options to a parser, so they come from the environment: `PEG_FORMAT` and `PEG_MEND`.
"""

import logging
import os
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any

import chat_formats
from chat_formats import ChatFormat, Message, NoteKind, RequestError, Status
from chat_formats.adapters.protocol import paragraphs
from chat_formats.starts import reasoning_pairs

_log = logging.getLogger("peg")


class _Model:
    """A tokenizer as the key of a cache. Not every one is hashable, and a server may replace its template."""

    def __init__(self, tokenizer: Any) -> None:
        self.tokenizer, self.template = tokenizer, getattr(tokenizer, "chat_template", None)

    def __hash__(self) -> int:
        return id(self.tokenizer)

    def __eq__(self, other: Any) -> bool:
        return self.tokenizer is other.tokenizer and self.template is other.template


def served_format(tokenizer: Any) -> ChatFormat:
    """The format that `PEG_FORMAT` names, by name or by a template's path, or else the tokenizer's own."""
    return _format_of(os.environ.get("PEG_FORMAT"), _Model(tokenizer))


@lru_cache(maxsize=8)
def _format_of(name: str | None, model: _Model) -> ChatFormat:
    """It is cached, since a server makes several parsers for each request."""
    if name and (os.sep in name or name.endswith((".jinja", ".json", ".gguf"))):
        bos, eos = (getattr(model.tokenizer, f"{end}_token", None) for end in ("bos", "eos"))
        return chat_formats.from_template(Path(name), bos_token=bos, eos_token=eos)
    if name:
        return chat_formats.get(name)
    if not model.template:
        raise RequestError("the model has no chat template to read: name its format in PEG_FORMAT")
    return chat_formats.from_template(model.tokenizer)


@lru_cache(maxsize=8)
def reasoning_markers(chat_format: ChatFormat) -> list[tuple[str, str]]:
    """Each marker that opens reasoning, with the one that closes it. Without any, there is one empty pair."""
    pairs = reasoning_pairs(chat_format.outline)
    return [(opener.strip(), closer.strip()) for opener, closer in pairs] or [("", "")]


def mends() -> bool:
    """Whether broken calls are repaired. They are, unless `PEG_MEND` switches that off."""
    return os.environ.get("PEG_MEND", "").lower() not in ("0", "false", "no", "off")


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
