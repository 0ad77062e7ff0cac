"""`Conversation`, which keeps those messages of a row that its next prompt depends on.

For most templates these are the opening messages and the last reply, so a bridge costs the same in every
round. Some templates count the earlier calls, or list the tools again. Rendering a sample conversation shows
which do, and those are given the whole history or all the tools.
"""

from __future__ import annotations

from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from attrs import frozen

import peg
from chat_formats.templates.render.messages import PLACE, result_as_users
from chat_formats.templates.render.renderer import KnownTemplate, Renderer
from chat_formats.templates.render.samples import SAMPLE_TOOL, sample
from chat_formats.templates.rollouts.window import Window, stand_in
from chat_formats.tools import Json

_CACHED_TEMPLATES = 512
_SAMPLE_CHAT = "system user assistant user assistant system user assistant user assistant"
_SAMPLE_TOOL_LOOP = (
    "system user call result assistant system"
    " user call result calls result result assistant user call result assistant"
)
_OTHER_TOOL = {"type": "function", "function": {"name": "zq_other"}}


class Needs(NamedTuple):
    """What a template must be given, so that a bridge or a reply comes out as in the whole conversation."""

    history: bool
    all_tools: bool


class Turn(NamedTuple):
    reply: Json
    given: list[Json]
    """The messages between this reply and the next."""


@frozen
class Conversation:
    """The messages up to a prompt, with stand-ins for the replies."""

    window: Window
    """Renders the latest prompt."""
    needs: Needs
    opening: list[Json]
    """The messages of the first prompt."""
    later: tuple[Json, ...] = ()
    """All the messages after those."""
    call_ids: tuple[str, ...] = ()
    """The ids of all calls so far, in the shape that the template takes."""
    called: tuple[tuple[object, str], ...] = ()
    """For each of those calls: its id as the caller gave it, and its tool's name."""

    @classmethod
    def of(
        cls, renderer: Renderer, given: list[Json], continued: str | None = None, needs: Needs | None = None
    ) -> Conversation:
        """The conversation at its first prompt."""
        needs = needs or _needs(renderer.known, bool(renderer.tools), renderer.settings)
        opening = renderer.paired(given)
        window = Window(renderer, [], None, opening, continued=continued)
        return cls(window, needs, opening[:-1] if continued else opening)

    def then(self, reply: Json, given: list[Json], continued: str | None = None) -> Conversation:
        """The conversation at the prompt after this reply and the `given` messages, all of them plain."""
        renderer, turn = self.window.renderer, stand_in(reply)
        called = [(call["id"], call["function"]["name"]) for call in turn.get("tool_calls", ())]
        own = {id for id, _ in called if isinstance(id, str)}
        given = [self._without_late_result(message, own) for message in given]
        turn, *given = renderer.paired([turn, *given], self.call_ids)
        needs = self.needs._replace(history=True) if any(map(self._has_lasting_effect, given)) else self.needs
        earlier = [*self.opening, *self.later] if needs.history else self.opening
        return Conversation(
            Window(renderer, earlier, turn, given, needs.all_tools, continued),
            needs,
            self.opening,
            later=(*self.later, turn, *(given[:-1] if continued else given)),
            call_ids=(*self.call_ids, *(call["id"] for call in turn.get("tool_calls", ()))),
            called=(*self.called, *called),
        )

    def marked(self, reply: Json) -> Json:
        """A copy of the next reply with its data marked, and with the ids that `then` will give its calls."""
        calls = {"tool_calls": [*map(dict, reply["tool_calls"])]} if "tool_calls" in reply else {}
        return self.window.renderer.paired([reply | calls], self.call_ids)[0]

    def _has_lasting_effect(self, message: Json) -> bool:
        """Whether later prompts may depend on this message, so that it cannot be left out of them.

        A template may number the images of a conversation, or obey a `/no_think` anywhere in it.
        """
        if not isinstance(content := message.get("content"), str):
            return isinstance(content, list)
        return any(it in content for it in self.window.renderer.habits.switches.commands if it)

    def _without_late_result(self, message: Json, own_ids: set[str]) -> Json:
        """A copy of the message. A result for a call of an earlier turn becomes a user's message.

        It cannot be put next to its call any more, since the row only grows.
        """
        if message["role"] == "tool" and (id := message.get("tool_call_id")) and str(id) not in own_ids:
            for known, name in reversed(self.called):
                if known == id:
                    return result_as_users(message | {"name": name})
        return {**message}


def in_turns(messages: list[Json], continued: str | None = None) -> tuple[list[Json], list[Turn]]:
    """Splits plain messages into those before the first reply, and each reply with those that follow it.

    Two messages of the assistant are part of a prompt instead: a greeting in `messages[0]`, and a last
    message that is `continued`.
    """
    candidates = enumerate(messages[:-1] if continued else messages)
    places = [place for place, it in candidates if it["role"] == "assistant" and it[PLACE] > 0]
    spans = pairwise([*places, len(messages)])
    turns = [Turn(messages[start], messages[start + 1 : end]) for start, end in spans]
    return messages[: places[0]] if places else messages, turns


@lru_cache(maxsize=_CACHED_TEMPLATES)
def _needs(known: KnownTemplate, has_tools: bool, settings: frozenset[tuple[str, object]]) -> Needs:
    """The least that gives the same bridges and replies for a sample as the whole history and all tools."""
    tools = [SAMPLE_TOOL, _OTHER_TOOL] * has_tools
    variables = known.habits.variables | dict(settings)
    renderer = Renderer(
        known, tools, variables, sanitize=False, placeholders=False, show_response_format=False
    )
    everything = Needs(history=True, all_tools=True)
    try:
        whole = _sample_texts(renderer, everything)
        less = (Needs(history, all_tools) for history in (False, True) for all_tools in (False, True))
        return next((needs for needs in less if _sample_texts(renderer, needs) == whole), everything)
    except peg.Error:
        return everything


def _sample_texts(renderer: Renderer, needs: Needs) -> list[str]:
    """The prompts and the replies of a sample conversation, rendered with no more than these needs."""
    messages = renderer.habits.plain(sample(_SAMPLE_TOOL_LOOP if renderer.habits.has_calls else _SAMPLE_CHAT))
    opening, turns = in_turns(messages)
    conversation, texts = Conversation.of(renderer, opening, needs=needs), []
    for reply, given in turns:
        window = conversation.window
        texts.append(window.prompt)
        if len(reply.get("tool_calls", ())) < 2:  # Not every template takes two calls in a last turn.
            texts.append(window.text([*window.given, conversation.marked(reply)], generation=False))
        conversation = conversation.then(reply, given)
    return texts
