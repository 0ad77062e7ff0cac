"""Pairs each call with its result. Most templates show no ids, so only the order says which is whose."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cached_property

from attrs import define, frozen

from chat_formats.reading.ids import DEFAULT_STYLE, new_id, random_length, style_parts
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


def paired(messages: list[Json], ids: CallIds) -> list[Json]:
    """The conversation with each call's result right after its turn, in the order of the calls.

    Calls and results get their ids in place. A result that answers no call stays where it is, without an id.
    """
    arranged: list[Json] = []
    taken: set[str] = set()
    count = 0
    for message, exchanges in _exchanges(messages):
        arranged.append(message)
        if not exchanges:
            continue
        last = max((index for index, it in enumerate(exchanges) if it.result), default=-1)
        for index, exchange in enumerate(exchanges):
            exchange.call["id"] = id = ids.fitted(exchange.call, index, taken, count)
            taken.add(id)
            count += 1
            if index <= last:  # A gap would make the next result that of this call.
                arranged.append(result := exchange.result or {"role": "tool", "content": NO_RESULT})
                result["tool_call_id"] = id
    return arranged


def _exchanges(messages: list[Json]) -> Iterator[tuple[Json, list[_Exchange]]]:
    """Each message but the results of calls, with its calls and their results."""
    turns: list[tuple[Json, list[_Exchange]]] = []
    waiting: dict[str, list[_Exchange]] = {}
    latest: list[_Exchange] = []
    strays: dict[int, list[_Exchange]] = {}
    for message in messages:
        exchanges = []
        if message["role"] == "tool":
            if same_id := waiting.get(str(message.get("tool_call_id"))):
                same_id.pop(0).result = message
                continue
            strays[len(turns)] = latest
        elif "tool_calls" in message:
            latest = exchanges = [*map(_Exchange, message["tool_calls"])]
            by_id: dict[str, list[_Exchange]] = {}
            for exchange in exchanges:
                if id := exchange.call.get("id"):
                    by_id.setdefault(str(id), []).append(exchange)
            waiting |= by_id  # Some providers begin their ids anew in each turn.
        elif message["role"] == "assistant":
            latest = []
        turns.append((message, exchanges))
    answered = {place for place, calls in strays.items() if _answers_by_order(turns[place][0], calls)}
    return (turn for place, turn in enumerate(turns) if place not in answered)


def _answers_by_order(result: Json, exchanges: list[_Exchange]) -> bool:
    """Gives a result without a known id to the first call that lacks one, of its tool if it names that."""
    unanswered = [it for it in exchanges if it.result is None]
    of_its_tool = [it for it in unanswered if it.call["function"]["name"] == result.get("name")]
    for exchange in (of_its_tool or unanswered)[:1]:
        exchange.result = result
    return bool(unanswered)
