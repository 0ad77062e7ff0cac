"""Pairs each call with its result. Most templates show no ids, so only the order says which is whose."""

from __future__ import annotations

import re
from collections import defaultdict, deque
from functools import cached_property

from attrs import define, frozen

from chat_formats.reading.ids import DEFAULT_STYLE, new_id, random_length, style_parts
from chat_formats.templates.render.messages import joined
from chat_formats.tools import Json

NO_RESULT = "(no result)"


@frozen(slots=False)
class CallIds:
    """What a template asks of the ids of calls."""

    style: str = DEFAULT_STYLE
    """Their shape. Under the default style, any id will do."""
    are_shown: bool = False
    count_in_turn: bool = False
    """The template numbers the calls of each turn itself, and shows only the ids of their results."""

    @cached_property
    def _shape(self) -> re.Pattern[str]:
        fields = {"{name}": ".+", "{index}": r"\d+"}
        parts = [
            f"[A-Za-z0-9]{{{length}}}" if (length := random_length(it)) else fields.get(it) or re.escape(it)
            for it in style_parts(self.style)
        ]
        return re.compile(".+" if self.style == DEFAULT_STYLE else "".join(parts), re.DOTALL)

    def fitted(self, call: Json, index: int, taken: set[str], count: int) -> str:
        """The call's own id if that fits, and else one that depends on nothing after the call.

        It is call `index` of its turn, and follows `count` others with the ids `taken`. A template that does
        not show ids may still look a call up by one, so there they must differ.
        """
        id = call.get("id")
        if isinstance(id, str) and self._shape.fullmatch(id) and (self.are_shown or id not in taken):
            return id
        name = call["function"]["name"]
        if self.count_in_turn:
            return new_id(self.style, name, index, seed=count)
        ids = (new_id(self.style, name, count + more, seed=0) for more in range(len(taken) + 1))
        return next((it for it in ids if it not in taken), new_id(self.style, name, count, seed=0))


@define
class _Exchange:
    call: Json
    result: Json | None = None


_Turns = dict[int, list[_Exchange]]
"""The calls of each turn that has some, by its place in the conversation."""


def with_results_paired(messages: list[Json], ids: CallIds) -> list[Json]:
    """The conversation with each call's result right after its turn, in the order of the calls.

    Calls and results get their ids in place. A result that answers no call stays as and where it is.
    """
    turns = {
        place: [*map(_Exchange, each["tool_calls"])]
        for place, each in enumerate(messages)
        if "tool_calls" in each
    }
    answers = _pair_by_id(messages, turns)
    answers |= _pair_by_order(messages, turns, answers)
    arranged: list[Json] = []
    taken: set[str] = set()
    count = 0
    for place, message in enumerate(messages):
        if place not in answers:
            arranged.append(message)
        if not (own := turns.get(place)):
            continue
        last = max((index for index, it in enumerate(own) if it.result), default=-1)
        for index, exchange in enumerate(own):
            exchange.call["id"] = id = ids.fitted(exchange.call, index, taken, count)
            taken.add(id)
            count += 1
            if index <= last:  # A gap would make the next result that of this call.
                arranged.append(result := exchange.result or {"role": "tool", "content": NO_RESULT})
                result["tool_call_id"] = id
    return arranged


def _pair_by_id(messages: list[Json], turns: _Turns) -> set[int]:
    """Gives each result to the latest call with its id, and returns the places of those results."""
    answers = set()
    by_id: dict[str, deque[_Exchange]] = {}
    for place, message in enumerate(messages):
        if place in turns:  # Some providers begin their ids anew in each turn, or give all calls the same.
            own = defaultdict[str, deque[_Exchange]](deque)
            for exchange in turns[place]:
                own[str(exchange.call.get("id") or "")].append(exchange)
            by_id |= {id: exchanges for id, exchanges in own.items() if id}
        elif message["role"] == "tool" and (same := by_id.get(str(message.get("tool_call_id")))):
            exchange = same.popleft() if len(same) > 1 else same[0]
            if exchange.result:  # A template has a place for one result of a call.
                exchange.result["content"] = joined(exchange.result["content"], message["content"])
            exchange.result = exchange.result or message
            answers.add(place)
    return answers


def _pair_by_order(messages: list[Json], turns: _Turns, by_id: set[int]) -> set[int]:
    """Gives each other result to the last turn's first call that lacks one, of its tool if it names that."""
    answers = set()
    waiting: list[_Exchange] = []
    for place, message in enumerate(messages):
        if message["role"] == "assistant":
            waiting = [exchange for exchange in turns.get(place, ()) if not exchange.result]
        elif message["role"] == "tool" and place not in by_id:
            names = (exchange.call["function"]["name"] for exchange in waiting)
            fitting = (index for index, name in enumerate(names) if message.get("name", name) == name)
            if (index := next(fitting, None)) is not None:
                waiting.pop(index).result = message
                answers.add(place)
    return answers
