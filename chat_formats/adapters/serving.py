"""What the plug-ins for vLLM and SGLang need to know: the served model's format, and the operator's options.

Neither server passes options to a parser, so they come from environment variables.
"""

import os
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

import chat_formats
from chat_formats import ChatFormat, RequestError
from chat_formats.starts import last_turn, reasoning_pairs

_TURN_LENGTHS = (16, 64, 4096)
"""How many of a prompt's last tokens are decoded, in successive tries to find the header of its last turn."""

_OFF = ("0", "false", "no", "off")


class _Model:
    """A tokenizer as a cache key. Some tokenizers are not hashable, and a server may replace the template."""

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
    """This is cached, since a server makes several parsers for each request."""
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


def text_of(tokenizer: Any, token_ids: Sequence[int]) -> str:
    """The text with its special tokens. A negative id stands for an image or a sound, and has none."""
    return str(tokenizer.decode([token for token in token_ids if token >= 0], skip_special_tokens=False))


def end_of_prompt(chat_format: ChatFormat, tokenizer: Any, prompt: Sequence[int]) -> str:
    """As much of a prompt's text as shows where the reply begins."""
    for length in _TURN_LENGTHS:
        end = text_of(tokenizer, prompt[-length:])
        if last_turn(end, chat_format.turn_headers, ()) is not None:
            break
    return end


def mends() -> bool:
    """Whether broken calls are repaired. They are, unless `PEG_MEND` switches that off."""
    return os.environ.get("PEG_MEND", "").lower() not in _OFF


def streams_arguments() -> bool:
    """Whether a call is sent while it is written. It is not, unless `PEG_STREAM_ARGUMENTS` says so."""
    return os.environ.get("PEG_STREAM_ARGUMENTS", "").lower() not in ("", *_OFF)
