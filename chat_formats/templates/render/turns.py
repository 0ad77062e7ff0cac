"""The steps that rearrange the turns of a conversation for a template that insists on its own order.

Each step has samples: short conversations that need it. A template gets the step only if it refuses a
sample, drops a word of it or moves one. So what a later turn needs does not change which steps the earlier
ones get, and a conversation that grows keeps the prompt that it had.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from itertools import pairwise, takewhile
from typing import NamedTuple

from chat_formats.templates.render.messages import (
    INSTRUCTIONS,
    REASONING_KEYS,
    joined,
    reasoning_of,
    result_as_users,
)
from chat_formats.tools import Json

_FILLERS = {"user": "Go on.", "assistant": "OK."}
"""What stands in a turn that the template insists on, and that the conversation lacks."""


def _filler(role: str) -> Json:
    return {"role": role, "content": _FILLERS[role]}


def _split_instructions(messages: list[Json]) -> tuple[list[Json], list[Json]]:
    """The instructions with which a conversation opens, and the rest."""
    opening = [*takewhile(lambda each: each["role"] in INSTRUCTIONS, messages)]
    return opening, messages[len(opening) :]


def _as_one(messages: list[Json], role: str) -> Json:
    merged = {key: value for each in reversed(messages) for key, value in each.items()}
    merged |= {"role": role, "content": joined(*(each.get("content") for each in messages))}
    if reasoning := joined(*map(reasoning_of, messages)):
        merged |= {key: reasoning for key in REASONING_KEYS if key in merged}
    return merged


# The steps


def developers_as_system(messages: list[Json]) -> list[Json]:
    """Few models were trained with the role `developer`."""
    return [{**each, "role": "system"} if each["role"] == "developer" else each for each in messages]


def _merge_instructions(messages: list[Json]) -> list[Json]:
    """Most templates read only the first system message."""
    opening, rest = _split_instructions(messages)
    return [_as_one(opening, "system"), *rest] if opening[1:] else messages


def _late_instructions_as_users(messages: list[Json]) -> list[Json]:
    """Moved to the top, a late instruction would change all of the prompt after it, and spoil its cache."""
    opening, rest = _split_instructions(messages)
    return [*opening, *({**each, "role": "user"} if each["role"] in INSTRUCTIONS else each for each in rest)]


def _instructions_in_users_turn(messages: list[Json]) -> list[Json]:
    """Some templates have no system turn at all."""
    opening, rest = _split_instructions(messages)
    if opening and rest and rest[0]["role"] == "user":
        opening.append(rest.pop(0))
    return [_as_one(opening, "user"), *rest] if opening else messages


def _stray_results_as_users(messages: list[Json]) -> list[Json]:
    """A template may look for a result's call, which a client that trims its history has dropped."""
    ids = {call["id"] for each in messages for call in each.get("tool_calls", ())}
    return [
        result_as_users(each) if each["role"] == "tool" and str(each.get("tool_call_id")) not in ids else each
        for each in messages
    ]


def _filling(role: str) -> Callable[[list[Json]], list[Json]]:
    def fill_empty_turns(messages: list[Json]) -> list[Json]:
        """A reply can be empty, or end inside its reasoning. Some templates refuse such a turn."""
        return [
            each | _filler(role)
            if each["role"] == role and each.get("content") == "" and "tool_calls" not in each
            else each
            for each in messages
        ]

    return fill_empty_turns


def _joining(role: str) -> Callable[[list[Json]], list[Json]]:
    def join_turns(messages: list[Json]) -> list[Json]:
        """Many templates insist that the user and the assistant take turns."""
        runs: list[list[Json]] = []
        for before, each in pairwise([{"role": None}, *messages]):
            if before["role"] == each["role"] == role and "tool_calls" not in before:
                runs[-1].append(each)
            else:
                runs.append([each])
        return [_as_one(run, role) if run[1:] else run[0] for run in runs]

    return join_turns


def _one_call_a_turn(messages: list[Json]) -> list[Json]:
    """Some templates write only a turn's first call. The others become turns that follow its result."""
    arranged: list[Json] = []
    later: Iterator[Json] = iter(())
    for place, each in enumerate(messages):
        if each["role"] != "tool":
            arranged += later
        calls = each.get("tool_calls", ())
        # A last turn stays whole, since it is what the model is to learn or to go on with.
        if calls[1:] and place + 1 < len(messages):
            later = ({"role": "assistant", "tool_calls": [call]} for call in calls[1:])
            each = {**each, "tool_calls": calls[:1]}
        elif each["role"] == "tool" and arranged and arranged[-1]["role"] == "tool":
            arranged += filter(None, [next(later, None)])
        arranged.append(each)
    return [*arranged, *later]


def _text_into_reasoning(messages: list[Json]) -> list[Json]:
    """Some templates have room for only one text before a call."""

    def folded(each: Json) -> Json:
        reasoning = joined(reasoning_of(each), each["content"])
        return {**each, "content": ""} | {key: reasoning for key in REASONING_KEYS if key in each}

    return [
        folded(each) if "tool_calls" in each and each.get("content") and reasoning_of(each) else each
        for each in messages
    ]


def _text_before_calls(messages: list[Json]) -> list[Json]:
    """Others write a turn's calls only if it has no text. That becomes a turn of its own."""
    arranged = []
    for each in messages:
        if "tool_calls" in each and each.get("content"):
            arranged.append({"role": "assistant", "content": each["content"]})
            each = {**each, "content": ""}
        arranged.append(each)
    return arranged


def _answer_before_user(messages: list[Json]) -> list[Json]:
    """Some templates insist that the assistant answers, before a user can interrupt its calls."""
    arranged = messages[:1]
    for before, each in pairwise(messages):
        if each["role"] == "user" and (before["role"] == "tool" or "tool_calls" in before):
            arranged.append(_filler("assistant"))
        arranged.append(each)
    return arranged


def _open_with_user(messages: list[Json]) -> list[Json]:
    """Some templates insist that a user speaks first."""
    opening, rest = _split_instructions(messages)
    return messages if not rest or rest[0]["role"] == "user" else [*opening, _filler("user"), *rest]


def _have_a_user(messages: list[Json]) -> list[Json]:
    """Others only look for a user's message, as the place of the tools or of the instructions."""
    roles = {each["role"] for each in messages}.difference(INSTRUCTIONS)
    return _open_with_user(messages) if roles and "user" not in roles else messages


def _user_after_lone_instructions(messages: list[Json]) -> list[Json]:
    """Instructions alone are how a client warms a cache, so they stay alone wherever they can."""
    return messages if _split_instructions(messages)[1] else [*messages, _filler("user")]


def _have_instructions(messages: list[Json]) -> list[Json]:
    """Some templates fail without a system message."""
    return messages if messages[0]["role"] in INSTRUCTIONS else [{"role": "system", "content": ""}, *messages]


class Step(NamedTuple):
    apply: Callable[[list[Json]], list[Json]]
    samples: list[str]
    """The turns of each, as `samples.sample` reads them."""


STEPS = [
    Step(developers_as_system, ["developer user"]),
    Step(_merge_instructions, ["system system user", "system developer user", "developer developer user"]),
    Step(
        _late_instructions_as_users,
        [
            "user assistant user system",
            "system user assistant user system",
            "system user assistant system user",
            "system user assistant developer user",
            "system user call result system",
        ],
    ),
    Step(_instructions_in_users_turn, ["system user"]),
    Step(_stray_results_as_users, ["user call result assistant stray"]),
    Step(_filling("user"), ["user assistant silence assistant user"]),
    Step(_filling("assistant"), ["user empty user"]),
    Step(_joining("user"), ["user user", "user assistant user user"]),
    Step(_joining("assistant"), ["user assistant assistant user"]),
    Step(_one_call_a_turn, ["user calls result result"]),
    Step(_text_into_reasoning, ["user thought+text+call result"]),
    Step(_text_before_calls, ["user text+call result"]),
    Step(_answer_before_user, ["user call result user"]),
    Step(_open_with_user, ["assistant user"]),
    Step(_have_a_user, ["system assistant", "system call result"]),
    Step(_user_after_lone_instructions, ["system"]),
    Step(_have_instructions, ["user"]),
]


def in_order(steps: list[Step]) -> list[Step]:
    return [step for step in STEPS if step in steps]


def arranged(messages: list[Json], steps: Iterable[Step]) -> list[Json]:
    for step in steps:
        messages = step.apply(messages)
    return messages


def for_any_template(messages: list[Json]) -> list[Json]:
    """The steps that most templates need, for a server whose template cannot be seen."""
    messages = _late_instructions_as_users(_merge_instructions(developers_as_system(messages)))
    return _joining("user")(messages)


def calls_as_text(messages: list[Json]) -> list[Json]:
    """The placeholders of calls and results, for a template that has neither."""

    def as_text(each: Json) -> Json:
        kept = {key: value for key, value in each.items() if key != "tool_calls"}
        names = ", ".join(call["function"]["name"] for call in each["tool_calls"])
        return kept | {"content": joined(each.get("content"), f"[called {names}]")}

    return [
        as_text(each) if "tool_calls" in each else result_as_users(each) if each["role"] == "tool" else each
        for each in messages
    ]
