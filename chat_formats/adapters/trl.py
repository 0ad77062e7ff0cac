"""Replaces a tokenizer's `parse_response`, with which TRL's trainers read tool calls, by our parser."""

from __future__ import annotations

import json
from typing import Any

import chat_formats
from chat_formats import ChatFormat
from chat_formats.tools import Json

__all__ = ["use_parser"]

_STAND_IN = {"parsed_by": "peg-gbnf"}
"""A dummy `response_template`. TRL refuses a tokenizer that has none, unless it knows its chat template."""


def use_parser(tokenizer: Any, chat_format: ChatFormat | str | None = None, *, mend: bool = False) -> Any:
    """Makes a tokenizer, or a processor's tokenizer, parse replies in a format, and returns the argument.

    By default the format is derived from the chat template.
    """
    named = chat_formats.get(chat_format) if isinstance(chat_format, str) else chat_format
    inner = tokenizer if hasattr(tokenizer, "eos_token") else tokenizer.tokenizer
    methods = _Methods(inner, named or chat_formats.from_template(tokenizer), mend)
    inner.parse_response, inner.save_pretrained = methods.parse_response, methods.save_pretrained
    inner.response_template = getattr(inner, "response_template", None) or _STAND_IN
    return tokenizer


class _Methods:
    """The methods that are put on the tokenizer. Unlike closures, they can be copied and pickled with it."""

    def __init__(self, tokenizer: Any, chat_format: ChatFormat, mend: bool) -> None:
        self._tokenizer, self._format, self._mend = tokenizer, chat_format, mend

    def parse_response(
        self, response: Any, schema: Any = None, *, prefix: Any = None, tools: Any = None
    ) -> Any:
        if schema is not None:
            return type(self._tokenizer).parse_response(
                self._tokenizer, response, schema, prefix=prefix, tools=tools
            )
        replies, prompts = self._texts(response), self._texts(prefix)
        if not isinstance(replies, list):
            return self._message(replies, prompts[0] if isinstance(prompts, list) else prompts, tools)
        prompts = prompts if isinstance(prompts, list) else [prompts] * len(replies)
        return [self._message(reply, prompt, tools) for reply, prompt in zip(replies, prompts, strict=True)]

    def save_pretrained(self, *args: Any, **options: Any) -> Any:
        """Saves the tokenizer without the dummy `response_template`."""
        tokenizer, template = self._tokenizer, self._tokenizer.response_template
        tokenizer.response_template = None if template == _STAND_IN else template
        try:
            return type(tokenizer).save_pretrained(tokenizer, *args, **options)
        finally:
            tokenizer.response_template = template

    def _texts(self, given: Any) -> Any:
        """Decodes token ids to a text, or a batch of them to a list of texts. Text is returned as it is."""
        given = given.tolist() if hasattr(given, "tolist") else given
        if given is None or isinstance(given, str):
            return given
        if given and not isinstance(given[0], int):
            return [*map(self._texts, given)]
        return self._tokenizer.decode(given, skip_special_tokens=False, clean_up_tokenization_spaces=False)

    def _message(self, reply: str, prompt: str | None, tools: Any) -> Json:
        for end in filter(None, (self._tokenizer.pad_token, self._tokenizer.eos_token)):
            while reply.endswith(end):
                reply = reply.removesuffix(end)
        parsed = self._format.parser(tools, prompt=prompt or None, mend=self._mend).parse(reply)
        message: Json = parsed.to_openai() | {"content": parsed.content}
        for call in message.get("tool_calls", ()):
            call["function"]["arguments"] = json.loads(call["function"]["arguments"])
        return message
