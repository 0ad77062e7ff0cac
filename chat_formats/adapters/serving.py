"""What the parsers inside vLLM and SGLang share. No server passes them options, so the environment does."""

import logging
import os
from functools import lru_cache
from pathlib import Path
from typing import Any

import chat_formats
from chat_formats import ChatFormat, Message, RequestError, Status

_log = logging.getLogger("peg")


def served_format(tokenizer: Any) -> ChatFormat:
    """`PEG_FORMAT` is a format's name, or the path of a template. Without it, the tokenizer's is taken."""
    if name := os.environ.get("PEG_FORMAT"):
        return _named(name, *(getattr(tokenizer, f"{end}_token", None) for end in ("bos", "eos")))
    if not getattr(tokenizer, "chat_template", None):
        raise RequestError("the model has no chat template to read: name its format in PEG_FORMAT")
    return chat_formats.from_template(tokenizer)


@lru_cache(maxsize=8)
def _named(name: str, bos: str | None, eos: str | None) -> ChatFormat:
    if os.sep in name or name.endswith((".jinja", ".json", ".gguf")):
        return chat_formats.from_template(Path(name), bos_token=bos, eos_token=eos)
    return chat_formats.get(name)


def mends() -> bool:
    return os.environ.get("PEG_MEND", "").lower() not in ("0", "false", "no", "off")


def content_of(message: Message, reply: str) -> str:
    """With the text of a call that broke or was cut off, for which a whole response has no other place."""
    if message.status is Status.COMPLETE:
        return message.content
    _log.warning("The reply is %s. %s", message.status, message.error or "")
    read = max((part.end for part in message.parts), default=0)
    has_tail = message.unfinished_call and not message.tool_calls
    return "\n\n".join(
        filter(None, [message.content, reply[read:].strip() if has_tail else message.unparsed])
    )
