"""Fresh renderings, on which a syntax is tried."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from attrs import frozen

from chat_formats.templates.errors import TemplateError
from chat_formats.templates.probes import Call, Probe
from chat_formats.templates.replies import Replies

PLAIN_CALL = "a call"

_THOUGHT, _TEXT = "I need the weather.", "Let me look."
_WEATHER = Call("get_weather", {"city": "Lima", "day": "next Monday"})
_CLOCK = Call("get_clock", {})
_NUMBERS = Call("set_lamp", {"on": True, "count": -3, "level": 0.5, "code": "42"})
_NULL = Call("set_alarm", {"hour": None})
_NESTED = Call("add_stop", {"place": {"open": False, "at": [7, 8]}, "tags": ["a, b", "c"]})
_CODE = Call("run_script", {"script": "if a < b:\n  print(\"it's é\", '\\n')"})
_LOOKALIKE = Call("run_script", {"script": "f(a, script=2)"})
TOOLS = [call.tool() for call in (_WEATHER, _CLOCK, _NUMBERS, _NULL, _NESTED, _CODE)]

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
    "numbers, booleans and a string of digits": Probe(calls=(_NUMBERS,)),
    "null": Probe(calls=(_NULL,)),
    "objects and arrays": Probe(calls=(_NESTED,)),
    "a string with quotes, backslashes and line breaks": Probe(calls=(_CODE,)),
    "a string that looks like arguments": Probe(calls=(_LOOKALIKE,)),
}
_RESULT_PROBES = {
    "content after a tool's result": Probe(content=_TEXT),
    "a call after a tool's result": Probe(calls=(_WEATHER,)),
    "reasoning and a call after a tool's result": Probe(_THOUGHT, calls=(_WEATHER,)),
}


@frozen(eq=False)
class Trial:
    """A reply, and as much of its message as the template wrote."""

    about: str
    reply: str
    expected: Probe


def trials(replies: Replies, after_result: Replies | None, with_calls: bool) -> Iterator[Trial | str]:
    """Trials, and a warning for each probe that the template does not preserve."""
    yield from _trials(replies, _CONTENT_PROBES | (_CALL_PROBES if with_calls else {}))
    if after_result:
        yield from _trials(after_result, _RESULT_PROBES)


def _trials(replies: Replies, probes: Mapping[str, Probe]) -> Iterator[Trial | str]:
    for about, probe in probes.items():
        try:
            reply = replies.as_written(probe)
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
