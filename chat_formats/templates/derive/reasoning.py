"""Finds the markers around reasoning: in past turns, in the prompt, or else in the template's text."""

from __future__ import annotations

import re

from attrs import evolve

from chat_formats.syntax import Reasoning
from chat_formats.templates.derive.diff import (
    after,
    closes,
    common_suffix,
    first_unit,
    is_tag,
    names_reasoning,
    tags,
    without_whitespace,
)
from chat_formats.templates.derive.probes import (
    CALLS,
    IDS,
    NAMES,
    SAYS,
    TEXT,
    THINKS_AND_CALLS,
    THINKS_AND_SAYS,
    THOUGHT,
)
from chat_formats.templates.derive.replies import Replies

_ANSWER = re.compile("|".join([TEXT, NAMES[0], IDS[0]]))
"""Matches the first placeholder of the content or of a call."""


def find_reasoning(replies: Replies) -> Reasoning | None:
    """The markers from the first of the three sources that has any, or `None`."""
    text = replies.prober.template.text
    plain = replies.of(SAYS).partition(TEXT)[0]
    in_prompts = (_in_prompt(opening, plain, text) for opening in (*replies.turn_start.openings, plain))
    reasoning = _in_history(replies) or next(filter(None, in_prompts), None) or _mentioned(text)
    left_to_model = not all(map(str.strip, replies.turn_start.openings))
    if reasoning and left_to_model and after(plain, reasoning.close) is not None:
        return evolve(reasoning, lone_close=True)
    return reasoning


def _in_history(replies: Replies) -> Reasoning | None:
    """Reads the markers off a past turn, if the template writes reasoning there."""
    for thinks, plain in ((THINKS_AND_SAYS, SAYS), (THINKS_AND_CALLS, CALLS)):
        opener, written, rest = replies.attempt(thinks).partition(THOUGHT)
        opener = opener if opener.strip() else max(replies.turn_start.openings, key=len, default="")
        between, plain_opening = (_ANSWER.split(text)[0] for text in (rest, replies.attempt(plain)))
        if written and opener.strip() and between.strip():
            closer = _closer(opener, between, plain_opening, replies.turn_start.header.strip())
            before_calls = replies.attempt(THINKS_AND_CALLS).partition(THOUGHT)[2]
            calls_end_it = bool(before_calls) and closer.strip() not in before_calls
            return Reasoning(opener.lstrip("\n"), closer, calls_end_it)
    return None


def _closer(opener: str, between: str, plain_opening: str, header: str) -> str:
    """Picks the closer of reasoning out of `between`, which is all the text from reasoning to the answer.

    The rest of that text opens the answer. A turn without reasoning shows it, as `plain_opening`.
    """
    if header and header in between:
        return between[: between.index(header) + len(header)].strip("\n")
    first = first_unit(between)
    space, _, rest = between.partition(first)
    if is_tag(first) and (
        closes(first, opener) or without_whitespace(plain_opening).endswith(without_whitespace(rest))
    ):
        return space.lstrip("\n") + first
    return between.removesuffix(common_suffix(between, plain_opening)).strip() or between.strip()


def _in_prompt(opening: str, plain_opening: str, template: str) -> Reasoning | None:
    """Reads the markers off a generation prompt that opens reasoning, closes it, or does both."""
    first = first_unit(opening)
    if not is_tag(first):
        return None
    if closer := next((tag for tag in tags(opening) if closes(tag, first)), None):
        return Reasoning(opening.partition(closer)[0].strip(), closer)
    if first[1] == "/":
        return Reasoning(first.replace("/", "", 1), first)
    if first in plain_opening and not names_reasoning(first):
        return None
    closer = next((tag for tag in tags(template) if closes(tag, first)), None)
    return Reasoning(first, closer or _with_slash(first))


def _mentioned(template: str) -> Reasoning | None:
    """Finds a tag in the template's text. One that writes no reasoning may still strip it, or ask for it."""
    found = filter(names_reasoning, re.findall(r"</?\w[\w:|]*>|\[/[A-Z_]+\]|◁/?\w+▷", template))
    opener = min(found, key=lambda tag: tag[1] != "/", default="").replace("/", "", 1)
    return Reasoning(opener, _with_slash(opener)) if opener else None


def _with_slash(opener: str) -> str:
    return f"{opener[0]}/{opener[1:]}"
