"""Pairs each call with its result. Most templates show no ids, so only the order says which is whose."""

from __future__ import annotations

import re
from collections import defaultdict, deque
from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import product
from operator import not_

from attrs import frozen

from chat_formats.reading.ids import DEFAULT_STYLE, new_id, random_length, style_parts
from chat_formats.templates.render.messages import joined, result_as_users
from chat_formats.tools import Json

NO_RESULT = "(no result)"

_Clue = tuple[str, str]
"""The id of a call and the name of its tool, each empty if it is not known."""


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
        """The call's own id if the template takes it, or else one that stays as the conversation grows.

        `index` is the call's place in its turn, `count` the number of earlier calls, and `taken` their ids. A
        template that hides ids may still look a call up by one, so there an id must not repeat.
        """
        id = call.get("id")
        if isinstance(id, str) and self._shape.fullmatch(id) and (self.are_shown or id not in taken):
            return id
        name = call["function"]["name"]
        if self.count_in_turn:
            return new_id(self.style, name, index, seed=count)
        ids = (new_id(self.style, name, count + more, seed=0) for more in range(len(taken) + 1))
        return next((it for it in ids if it not in taken), new_id(self.style, name, count, seed=0))


def with_results_paired(messages: list[Json], ids: CallIds, earlier: Sequence[str] = ()) -> list[Json]:
    """The conversation with each call's result right after its turn, in the order of the calls.

    Calls and results get their ids in place. A result that answers no call stays as and where it is.
    `earlier` has the ids of the calls that came before these messages.
    """
    staying = dict(enumerate(messages))
    answers = {turn: _take_answers(staying, turn, places) for turn, places in _results_of_turns(messages)}
    arranged: list[Json] = []
    taken, count = set(earlier), len(earlier)
    for place, message in staying.items():
        arranged.append(message)
        if "tool_calls" not in message:
            continue
        own = answers.get(place, {})
        last = max(own, default=-1)
        for index, call in enumerate(message["tool_calls"]):
            call["id"] = id = ids.fitted(call, index, taken, count)
            taken.add(id)
            count += 1
            if index <= last:  # A gap would make the next result that of this call.
                arranged.append(result := own.get(index) or {"role": "tool", "content": NO_RESULT})
                result["tool_call_id"] = id
    return arranged


def _results_of_turns(messages: list[Json]) -> Iterable[tuple[int, dict[int, bool]]]:
    """For the place of a turn with calls: the places of its results, and whether each follows a later turn.

    A result belongs to the latest turn with its id, since some providers begin their ids anew in each. One
    without a known id belongs to the assistant's last turn.
    """
    results = defaultdict[int, dict[int, bool]](dict)
    by_id: dict[str, int] = {}
    last = None
    for place, message in enumerate(messages):
        if message["role"] == "assistant":
            last = place if "tool_calls" in message else None
            by_id |= {str(call["id"]): place for call in message.get("tool_calls", ()) if call.get("id")}
        elif (
            message["role"] == "tool"
            and (turn := by_id.get(str(message.get("tool_call_id")), last)) is not None
        ):
            results[turn][place] = turn != last
    return results.items()


def _take_answers(staying: dict[int, Json], turn: int, is_late: dict[int, bool]) -> dict[int, Json]:
    """Takes a turn's results out of the conversation, and gives each under the index of its call.

    A template has room for one result of a call, so further ones join it. A late one would change what the
    model has already read, and becomes a user's turn instead.
    """
    calls, answers = staying[turn]["tool_calls"], {}
    for index, (first, *further) in _places_by_call(calls, {it: staying[it] for it in is_late}).items():
        answers[index] = answer = staying.pop(first)
        if more := [staying.pop(it)["content"] for it in further if not is_late[it]]:
            answer["content"] = joined(answer["content"], *more)
        for place in filter(is_late.get, further):
            staying[place] = result_as_users(staying[place] | {"name": calls[index]["function"]["name"]})
    return answers


def _places_by_call(calls: list[Json], results: dict[int, Json]) -> dict[int, list[int]]:
    """The places of each call's results, by the call's index.

    A result goes to the first unanswered call with its id and name. An id or a name that no call has is
    ignored, and results with more clues choose first. If all its calls are answered, it joins the last.
    """
    if len(calls) == len(results) == 1:  # The usual turn needs no search.
        return {0: [*results]}
    fitting = defaultdict[_Clue, deque[int]](deque)
    for index, call in enumerate(calls):
        for clue in set(_clues(call.get("id"), call["function"]["name"])):
            fitting[clue].append(index)
    clues = {
        place: next(filter(fitting.__contains__, _clues(result.get("tool_call_id"), result.get("name"))))
        for place, result in results.items()
    }
    places: dict[int, list[int]] = {}
    for place in sorted(clues, key=lambda place: [*map(not_, clues[place])]):
        indices = fitting[clues[place]]
        while len(indices) > 1 and indices[0] in places:
            indices.popleft()
        if indices[0] not in places or any(clues[place]):
            places.setdefault(indices[0], []).append(place)
    return {index: sorted(own) for index, own in places.items()}


def _clues(id: object, name: object) -> list[_Clue]:
    """The ways to name a call, from the most exact."""
    return [*product((str(id or ""), ""), (str(name or ""), ""))]
