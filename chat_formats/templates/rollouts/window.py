"""`Window`, which renders what follows a reply without rendering the reply.

A stand-in takes the reply's place. It keeps the names and the ids of the calls, which results may show, and
has `WORD` for all other text. So the bridge does not depend on how the reply was spelled, or on whether it
was broken or cut off.
"""

from __future__ import annotations

import secrets
from functools import cached_property

from attrs import evolve, frozen

from chat_formats.templates.derive.diff import common_prefix
from chat_formats.templates.errors import TemplateError
from chat_formats.templates.render.losses import is_plainly_whole
from chat_formats.templates.render.messages import INSTRUCTIONS, PLACE, reasoning_of
from chat_formats.templates.render.renderer import Renderer
from chat_formats.templates.render.samples import THOUGHT
from chat_formats.templates.rollouts.endings import Ending, find_ending, interleaves_results
from chat_formats.tools import Json

WORD = f"Zq{secrets.token_hex(12)}z"
"""The text of a stand-in, which a rendering is cut after. It is random, so that no real text holds it."""
ANY_USER = {"role": "user", "content": "Go on."}


def stand_in(reply: Json) -> Json:
    """The stand-in for a reply. One with calls has no text, which some templates move behind the results."""
    turn = {"role": "assistant", "content": WORD, PLACE: reply[PLACE]}
    if reasoning_of(reply):
        turn["reasoning_content"] = THOUGHT
    if calls := reply.get("tool_calls"):
        functions = ({"name": it["function"]["name"], "arguments": {"zqkey": WORD}} for it in calls)
        stand_ins = [
            {"id": call.get("id"), "type": "function", "function": function}
            for call, function in zip(calls, functions, strict=True)
        ]
        turn |= {"content": "", "tool_calls": stand_ins}
    return turn


@frozen(slots=False, eq=False)
class Window:
    """The messages, with their data marked, from whose rendering one prompt of a row is cut."""

    renderer: Renderer
    earlier: list[Json]
    """The messages before the last reply that the template needs to see."""
    turn: Json | None
    """The stand-in for the last reply. The first prompt has none, and is a whole rendering."""
    given: list[Json]
    """What follows that reply, with its results first and in the order of the calls."""
    has_all_tools: bool = True
    """If false, the template is given only the tools that these messages call, which is faster."""
    continued: str | None = None
    """The field of the last given message in which the prompt ends."""

    @cached_property
    def prompt(self) -> str:
        """The text from the end of the last reply's closer to the start of the next reply, with its marks."""
        if self.turn and not self.given:
            return self._between_replies()
        # The full check for lost text takes more renderings. For roles that the template is known to write,
        # it is enough to find each text in the bridge, which is too short to hold one by chance.
        known = ("user", "tool") if self.renderer.habits.has_calls else ("user",)
        if self.turn and all(message["role"] in known for message in self.given):
            text = self.text(self.given, generation=True, continued=self.continued)
            if is_plainly_whole(self.given, text, shortest=1):
                return text
        return self.text(self.given, generation=True, continued=self.continued, checked=True)

    @property
    def ending(self) -> Ending:
        """How the template ends the last reply."""
        return self._ending_before(self.given)

    def text(
        self, given: list[Json], generation: bool, continued: str | None = None, checked: bool = False
    ) -> str:
        """Like `prompt`, for any messages after the reply. The options are those of `Renderer.rendering`."""
        renderer, turn = self.renderer, self.turn
        if turn is None:
            return renderer.rendering(given, renderer.tools, generation, continued, checked)
        calls = turn.get("tool_calls", ())
        if len(calls) > 1 and interleaves_results(renderer.habits):
            return self._call_by_call(turn, given, generation, continued, checked)
        tools = renderer.tools if self.has_all_tools else renderer.tools_called_in([turn, *given])
        rendering = renderer.rendering([*self.earlier, turn, *given], tools, generation, continued, checked)
        _, is_shown, onward = rendering.rpartition(WORD)
        if not is_shown:
            raise TemplateError(f"the template leaves out messages[{turn[PLACE]}], the assistant's turn")
        return self._ending_before(given).after(onward)

    def _between_replies(self) -> str:
        """The bridge between two replies that follow each other.

        Some templates write a generation prompt only after another role. Then it is taken from a rendering
        that ends in a user's message.
        """
        if (prompt := self.text([], generation=True)) != self.text([], generation=False):
            return prompt
        asked, prompted = (self.text([ANY_USER], generation) for generation in (False, True))
        return prompt + prompted[len(common_prefix(asked, prompted)) :]

    def _call_by_call(
        self, turn: Json, given: list[Json], generation: bool, continued: str | None, checked: bool
    ) -> str:
        """Like `text`, for a template that writes each result right after its own call.

        In the row, the calls stand together. So each result is cut from a rendering that has only its call.
        """
        results = {str(it.get("tool_call_id")) for it in given if it["role"] == "tool"}
        answered = [call for call in turn["tool_calls"] if call["id"] in results] or turn["tool_calls"][:1]
        *others, last = (evolve(self, turn=turn | {"tool_calls": [call]}) for call in answered)
        pairs = zip(others, given, strict=False)
        texts = [window.text([result], generation=False) for window, result in pairs]
        return "".join(texts) + last.text(given[len(others) :], generation, continued, checked)

    def _ending_before(self, given: list[Json]) -> Ending:
        role = given[0]["role"] if given else ""
        following = (
            "result" if role == "tool" else role if role in ("", "assistant", *INSTRUCTIONS) else "user"
        )
        has_calls = "tool_calls" in (self.turn or ())
        return find_ending(self.renderer.habits, self.renderer.reader.stop, has_calls, following)
