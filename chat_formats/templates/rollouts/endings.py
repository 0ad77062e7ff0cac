r"""Finds how a template ends a turn of the assistant, by rendering short samples.

In a sample, the turn's last text or argument is a known word. For a call in ChatML, that word is followed by:

    in a last turn     "}}\n</tool_call><|im_end|>\n
    in a past turn     "}}\n</tool_call><|im_end|>\n<|im_start|>user\n<tool_response>\n
    the closer                          <|im_end|>
"""

from __future__ import annotations

import re
from collections.abc import Iterable
from functools import lru_cache

from attrs import frozen

from chat_formats.templates.derive.diff import closes, first_unit, is_tag, last_unit, tags
from chat_formats.templates.errors import TemplateError
from chat_formats.templates.render.habits import Habits
from chat_formats.templates.render.samples import WORDS

_CACHED_ENDINGS = 4096


@frozen
class Ending:
    """How a template ends an answer or a call, before a message of a certain role."""

    text: str
    """What a past turn has after the word, up to and including the closer."""
    closer: str
    """The marker that ends a past turn, if there is one. It need not be the one that a model writes."""
    opens_next: bool
    """The closer also opens the next message, as GLM's `<|observation|>` does, so nothing can replace it."""
    last_stop: str
    """The stop string that ends a last turn. Some templates write none there."""

    @property
    def spaced_closer(self) -> str:
        """The closer with the whitespace before it."""
        turn = self.text.removesuffix(self.closer).rstrip()
        return self.text[len(turn) :] if self.closer else ""

    def after(self, text: str) -> str:
        """Takes a rendering from the word on, and returns what follows the turn's closer."""
        if not self.closer:
            return text.removeprefix(self.text)
        count = self.text.count(self.closer)
        *turn, rest = text.split(self.closer, count)
        if len(turn) < count:
            raise TemplateError(f"the template does not end the assistant's turn with {self.closer!r} here")
        return rest


@lru_cache(maxsize=_CACHED_ENDINGS)
def stop_pattern(stop: Iterable[str]) -> re.Pattern[str]:
    """Matches any of the stop strings, without the whitespace around it."""
    texts = sorted(filter(None, map(str.strip, stop)), key=len, reverse=True)
    return re.compile("|".join(map(re.escape, texts)) or "(?!)")


@lru_cache(maxsize=_CACHED_ENDINGS)
def find_ending(
    habits: Habits, stop: tuple[str, ...], has_calls: bool, following: str | None = None
) -> Ending:
    """The ending of a turn with or without calls.

    `following` is the next turn, as `samples.sample` names it, or empty if none follows. By default it is a
    result after a call, and a user's message after an answer. That is also used if the template drops the
    turn that is asked for.
    """
    turns, usual = ("user call", "result") if has_calls else ("user assistant", "user")
    prompt = habits.prompt(f"{turns} {usual if following is None else following}")
    _, is_shown, onward = prompt.rpartition(WORDS[1])
    past, is_followed, later = onward.partition(WORDS[2])
    if not is_shown or (following != "" and not is_followed):
        if following is None:
            raise TemplateError(f"the template writes no {usual} after the assistant's turn")
        return find_ending(habits, stop, has_calls)

    stops = stop_pattern(stop)
    last = habits.prompt(turns, add_generation_prompt=False).rpartition(WORDS[1])[2]
    last_stop = found[0] if (found := stops.search(last)) else ""
    if found := stops.search(past):
        opens_next = not last_stop or any(closes(tag, found[0]) for tag in tags(later))
        return Ending(past[: found.end()], found[0], opens_next, last_stop)

    # The past turn has no stop string. It ends where a last turn does, perhaps with another marker for that.
    own = stops.split(last)[0].rstrip()
    if not past.startswith(own):
        raise TemplateError(f"no marker shows where the assistant's turn ends, in {past[:80]!r}")
    if last_stop and is_tag(marker := first_unit(past[len(own) :])):
        own = past[: past.index(marker, len(own)) + len(marker)]
    return Ending(own, marker if is_tag(marker := last_unit(own)) else "", False, last_stop)


@lru_cache(maxsize=_CACHED_ENDINGS)
def interleaves_results(habits: Habits) -> bool:
    """Whether the first result of two calls stands before the second call."""
    prompt = habits.prompt("user calls result result")
    return prompt.find(WORDS[3]) < prompt.rfind(WORDS[2])
