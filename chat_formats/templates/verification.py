"""Tries a syntax on fresh renderings, which it must read back to their messages."""

from __future__ import annotations

import json
from collections.abc import Iterator
from functools import lru_cache

from attrs import frozen

from chat_formats.format import ChatFormat
from chat_formats.messages import Status
from chat_formats.parser import ChatParser
from chat_formats.syntax import Syntax
from chat_formats.templates.errors import TemplateError
from chat_formats.templates.probes import Call, Probe
from chat_formats.templates.replies import Replies

PLAIN_CALL = "a call"

_THOUGHT, _TEXT = "I need the weather.", "Let me look."
_WEATHER = Call("get_weather", {"city": "Lima", "day": "next Monday"})
_CLOCK = Call("get_clock", {})
_NUMBERS = Call("set_lamp", {"count": -3, "level": 0.5, "on": True})
_NULL = Call("set_alarm", {"hour": None})
_NESTED = Call("add_stop", {"place": {"name": "Cusco", "open": False}, "tags": ["a, b", "c"]})
_CODE = Call("run_script", {"script": "if a < b:\n    print(\"it's\", '\\n')"})
_TOOLS = [call.tool() for call in (_WEATHER, _CLOCK, _NUMBERS, _NULL, _NESTED, _CODE)]

_CONTENT_PROBES = {
    "content": Probe(content=_TEXT),
    "reasoning and content": Probe(_THOUGHT, _TEXT),
}
_CALL_PROBES = {
    PLAIN_CALL: Probe(calls=(_WEATHER,)),
    "reasoning and a call": Probe(_THOUGHT, calls=(_WEATHER,)),
    "content and a call": Probe(content=_TEXT, calls=(_WEATHER,)),
    "two calls": Probe(calls=(_WEATHER, _CLOCK)),
    "a call without arguments": Probe(calls=(_CLOCK,)),
    "numbers and booleans": Probe(calls=(_NUMBERS,)),
    "null": Probe(calls=(_NULL,)),
    "objects and arrays": Probe(calls=(_NESTED,)),
    "a string with quotes, backslashes and line breaks": Probe(calls=(_CODE,)),
}


@frozen
class Trial:
    """A reply, and as much of its message as the template wrote."""

    about: str
    reply: str
    expected: Probe


def trials(replies: Replies, with_calls: bool) -> Iterator[Trial | str]:
    """Trials, and a warning for each probe that the template does not preserve."""
    for about, probe in (_CONTENT_PROBES | (_CALL_PROBES if with_calls else {})).items():
        try:
            reply = replies.of(probe)
        except TemplateError as error:
            if about == PLAIN_CALL:
                raise
            yield f"the template cannot write {about}: {error}"
            continue
        if probe.reasoning and (probe.reasoning not in reply or replies.reasoning is None):
            continue
        if probe.content not in reply:
            yield f"of {about}, the template drops the content"
        elif about != PLAIN_CALL and any(call.name not in reply for call in probe.calls):
            yield f"of {about}, the template drops a call"
        else:
            yield Trial(about, reply, probe)


@lru_cache(maxsize=64)
def trial_parser(syntax: Syntax) -> ChatParser:
    return ChatFormat("trial", syntax).parser(_TOOLS if syntax.calls else None)


def misreading(syntax: Syntax, trial: Trial) -> str | None:
    """How the syntax fails to read the reply back, if it does."""
    message = trial_parser(syntax).parse(trial.reply, id_seed=0)
    if message.status is not Status.COMPLETE:
        return f"reading stops at {message.error or 'its end, where the reply is ' + message.status}"
    calls = tuple(Call(call.name, json.loads(call.arguments)) for call in message.tool_calls)
    if Probe(message.reasoning, message.content, calls) == trial.expected:
        return None
    if trial.expected.calls and not calls:
        return "reading stops at its start, where no call is found"
    read = {"reasoning": message.reasoning, "content": message.content}
    read |= {f"call {index + 1}": f"{c.name}({c.arguments})" for index, c in enumerate(message.tool_calls)}
    return "it is read as " + ", ".join(f"{part} {text!r}" for part, text in read.items() if text)
