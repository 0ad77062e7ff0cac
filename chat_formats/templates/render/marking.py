"""Marks the data of a conversation, for `Prompt` to tell what it spells from what the template writes."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import Any

from chat_formats.format import ChatFormat
from chat_formats.prompt import MARK, SpecialTokens, could_be_special
from chat_formats.templates.render.habits import Habits
from chat_formats.templates.render.messages import INSTRUCTIONS, REASONING_KEYS
from chat_formats.templates.render.samples import SAMPLE_TOOL, WORDS
from chat_formats.tools import Json

_MARKER = re.compile(
    r"""
    <<?/?[^\W\d][\w:|｜▁-]*>>?    # <think>, <<SYS>>
    | </?[|｜][^\s<>{}'"]+>       # <|user|>
    | \[\|\w+\|\]                # [|user|]
    | \[/?\w?[A-Z]{3}[\w ]*\]    # [INST]
    | \]~!?\w[][]                # ]~b]
    | ◁/?\w+▷
    """,
    re.VERBOSE,
)
"""Matches what looks like a special token."""

_INSIDE_MARKER = re.compile(r"｜\w+｜(?=\w)")
"""Matches a token that is a part of several markers, as `｜DSML｜` is of `<｜DSML｜invoke`."""

_OF_REASONING = re.compile("think|thought|reason", re.IGNORECASE)
"""Matches a marker of reasoning, which many templates write in each turn, though it frames none."""
_WRITES_KEYS_AS_TAGS = re.compile(r"""<['"]\s*[~+]|<\{\{""")

_COMMON_TAGS = ("s", "pad", "unk", "think", "tool_call", "tool_response")
"""Many tokenizers have these as tokens, though their template does not write them."""

_OWN_TEXT = ("content", *REASONING_KEYS)


def find_marking(habits: Habits, added: frozenset[str], reader: ChatFormat) -> Marking:
    """Without the tokenizer's `added` tokens, the special ones are those of the template and its format.

    A template may put a marker together as it runs, so they are also looked for in what it writes.
    """
    # Tools add no marker, but with them the arena is one that derivation has built already.
    reply_markers = reader.parser([SAMPLE_TOOL] if reader.has_calls else None).markers
    chat = habits.prompt("user assistant user", add_generation_prompt=False)
    tokens = [text for name, text in habits.variables.items() if name.endswith("_token")]
    between_turns = "\n".join([chat.partition(WORDS[0])[2], *reader.stop, *reader.turn_headers, *tokens])
    written = "\n".join([between_turns, habits.prompt("system user"), habits.prompt("user call result")])
    everything = "\n".join([written, habits.template.text])
    guesses = [*reply_markers, *tokens, *_MARKER.findall(everything), *_INSIDE_MARKER.findall(everything)]
    specials = SpecialTokens(added or filter(could_be_special, map(str.strip, guesses)), not added)
    frames = [
        text
        for text in specials.texts
        if text in between_turns or (text in written and not any(text in it for it in reply_markers))
        if not _OF_REASONING.search(text)
    ]
    return Marking(specials, frames, habits.template.text)


def _after_first_character(texts: Iterable[str], *patterns: str) -> re.Pattern[str] | None:
    """A regex for the first character of any of the texts."""
    spelled = (f"{re.escape(text[0])}(?={re.escape(text[1:])})" for text in sorted(texts))
    return re.compile(pattern) if (pattern := "|".join([*patterns, *spelled])) else None


class Marking:
    """Puts the marks for one model. `frames` are those of its special tokens that begin or end a turn.

    Every `<` of data is marked, and not only that of a known token. The tokenizer may know more of them, and
    a template can complete one, as when it deletes a word from a text or writes `>` after a key.
    """

    def __init__(self, specials: SpecialTokens, frames: Iterable[str], template: str) -> None:
        self._template = template if _WRITES_KEYS_AS_TAGS.search(template) else None
        self.specials = specials
        others = [text for text in specials.texts if text[0] != "<"]
        self._others = _after_first_character(others, *[r"\[(?=[A-Z/][A-Z_])"] * specials.guessed)
        self._frames = _after_first_character(frames)

    def message(self, message: Json) -> Json:
        """A marked copy. Instructions are the operator's, and the assistant's text is mostly the model's."""
        if (role := message["role"]) not in (*INSTRUCTIONS, "assistant"):
            return {key: self.data(value) for key, value in message.items()}
        frames = self._frames if role == "assistant" else None
        return {
            key: self._own(value, frames) if key in _OWN_TEXT else self.data(value)
            for key, value in message.items()
        }

    def data(self, value: Any) -> Any:
        """A marked copy of any JSON value. JSON text stays valid, since its syntax is never marked."""
        if type(value) is str:
            text = self._others.sub(_marked, value) if self._others else value
            # The mark after a slash keeps a template from finding a command such as `/think` in a tag.
            return text.replace("</", f"</{MARK}").replace("<", f"<{MARK}") if "<" in text else text
        if type(value) is dict:
            return {self._key(key): self.data(item) for key, item in value.items()}
        return [*map(self.data, value)] if type(value) is list else value

    def _key(self, key: str) -> str:
        """A marked copy of an object's key.

        Some templates write a key as a tag, which would turn `think` into the token `<think>`, so a mark goes
        before such a key. One that the template looks up, such as `type`, must stay as it is.
        """
        marked: str = key if key.isidentifier() else self.data(key)
        if self._template and (key.startswith(("|", "｜", "/")) or self._names_a_tag(key)):
            return marked if re.search(rf"""[.'"]{re.escape(key)}\b""", self._template) else MARK + marked
        return marked

    def _names_a_tag(self, key: str) -> bool:
        is_known = self.specials.at(f"<{key}>", 0) or self.specials.at(f"</{key}>", 0)
        return bool(is_known) or (self.specials.guessed and key in _COMMON_TAGS)

    def _own(self, value: Any, frames: re.Pattern[str] | None) -> Any:
        if not frames:
            return value
        if type(value) is str:
            return frames.sub(_marked, value)
        if type(value) is dict:
            return {key: self._own(item, frames) for key, item in value.items()}
        return [self._own(item, frames) for item in value] if type(value) is list else value


def _marked(first: re.Match[str]) -> str:
    return first[0] + MARK
