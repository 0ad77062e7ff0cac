"""The stretches of a row, which are prompts and replies in turn. They hold plain data, and never change."""

from __future__ import annotations

from collections.abc import Iterable

from attrs import frozen

from chat_formats.messages import Message, ToolCall
from chat_formats.templates.render.messages import REASONING_KEYS, objects, reasoning_of
from chat_formats.tools import Json


@frozen
class Stretch:
    ids: list[int]
    first: int
    """The index of its first message in the conversation."""
    messages: list[Json]
    """Copies of its messages, as they were given."""


@frozen
class PromptStretch(Stretch):
    continued: str | None
    """With `continue_final_message`, the field of its last message in which it ends."""

    @property
    def reply_index(self) -> int:
        """The index of the message that the reply to this prompt is, or continues."""
        return self.first + len(self.messages) - bool(self.continued)


@frozen
class ReplyStretch(Stretch):
    is_sampled: bool = False
    truncated: bool = False
    unfinished_call: ToolCall | None = None

    @classmethod
    def sampled(
        cls, ids: list[int], message: Message, prompt: PromptStretch, truncated: bool
    ) -> ReplyStretch:
        (said,) = objects([message], "messages")
        if prompt.continued:
            said = _continuing(prompt.messages[-1], said)
        broken = message.unfinished_call
        return cls(
            ids, prompt.reply_index, [said], is_sampled=True, truncated=truncated, unfinished_call=broken
        )

    def as_answered_by(self, given: list[Json]) -> Json:
        """The reply's message, with a broken call too if `given` has a result for that, such as an error."""
        (message,) = self.messages
        calls, broken = message.get("tool_calls") or [], self.unfinished_call
        ids = [each.get("tool_call_id") for each in given if each["role"] == "tool"]
        if broken and (len(ids) > len(calls) or broken.id in ids):
            return message | {"tool_calls": [*calls, broken.to_openai()]}
        return message


def messages_of(stretches: Iterable[Stretch]) -> list[Json]:
    messages: list[Json] = []
    for stretch in stretches:
        messages[stretch.first :] = stretch.messages  # A reply replaces the message that it continues.
    return messages


def _continuing(begun: Json, rest: Json) -> Json:
    """Joins the message that a prompt has `begun` and the `rest` that the model wrote into one."""
    reasoning = (reasoning_of(begun) or "") + (reasoning_of(rest) or "")
    start, end = begun.get("content") or "", rest["content"] or ""
    if not isinstance(start, str):
        start = "\n".join(part.get("text", "") if isinstance(part, dict) else part for part in start)
    kept = {key: value for key, value in (begun | rest).items() if key not in REASONING_KEYS}
    return kept | {"content": start + end} | ({"reasoning_content": reasoning} if reasoning else {})
