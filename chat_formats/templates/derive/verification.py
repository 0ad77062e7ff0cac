"""Checks a syntax against trials, which are fresh renderings of realistic messages.

The parser must read each trial back to its message, no stop string may cut it short, and the grammars must
accept it.
"""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache

from attrs import frozen

from chat_formats.format import ChatFormat, begins_call
from chat_formats.messages import Message, Status
from chat_formats.parser import ChatParser
from chat_formats.request import Start
from chat_formats.syntax import Syntax
from chat_formats.templates.derive.probes import Probe, ProbeCall
from chat_formats.templates.derive.replies import Replies
from chat_formats.templates.errors import TemplateError

PLAIN_CALL = "a call"
"""The simplest trial with a call. A template that fails it is refused, where others give warnings."""
_LONGEST_QUOTATION = 200
_CACHED_READERS = 64
_CACHED_VERDICTS = 256

_THOUGHT, _TEXT = "I need the weather.", "Let me look."
_WEATHER = ProbeCall("get_weather", {"city": "Lima", "day": "next Monday"})
_CLOCK = ProbeCall("get_clock", {})
_NUMBERS = ProbeCall("set_lamp", {"on": True, "count": -3, "level": 0.5, "code": "42"})
_NULL = ProbeCall("set_alarm", {"hour": None})
_NESTED = ProbeCall("add_stop", {"place": {"open": False, "at": [7, 8]}, "tags": ["a, b", "c"]})
_CODE = ProbeCall("run_script", {"script": "if a < b:\n  print(\"it's é\", '\\n')"})
_LOOKALIKE = ProbeCall("run_script", {"script": "f(a, script=2)"})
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
    """A reply that the template wrote, and the message that it should parse to."""

    about: str
    """What it tests, in the words that a warning uses."""
    reply: str
    expected: Probe


def render_trials(replies: Replies, after_result: Replies | None, with_calls: bool) -> Iterator[Trial | str]:
    """Yields a trial for each probe, or a warning if the template drops or refuses a part of the probe."""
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


def check_plain_call(reader: ChatFormat, trials: Iterable[Trial]) -> None:
    """Raises if a derived format misreads the plain call."""
    for trial in trials:
        if trial.about == PLAIN_CALL and (fault := misreading(reader, trial)):
            raise TemplateError(f"{_report(trial, fault)}; name its format with format=")


def faults(reader: ChatFormat, stop: Sequence[str], results: Sequence[Trial | str]) -> Iterator[str]:
    """The warnings among the results of `render_trials`, and then one for each trial that fails."""
    yield from (result for result in results if isinstance(result, str))
    stop = [text for text in stop if not begins_call(reader.outline, text)]
    for trial in (result for result in results if isinstance(result, Trial)):
        if fault := misreading(reader, trial) or _early_stop(stop, trial) or rejection(reader, trial):
            yield _report(trial, fault)


def _report(trial: Trial, fault: str) -> str:
    why = fault if len(fault) <= _LONGEST_QUOTATION else f"{fault[:_LONGEST_QUOTATION]} ..."
    return f"the template writes {trial.about} as {_quoted(trial.reply)}, which cannot be read back: {why}"


def _quoted(text: str) -> str:
    half = _LONGEST_QUOTATION // 2
    return repr(text) if len(text) <= _LONGEST_QUOTATION else f"{text[:half]!r} ... {text[-half:]!r}"


def _early_stop(stop: list[str], trial: Trial) -> str | None:
    """Names a stop string that stands inside the reply, if one does."""
    inner = (text for text in stop if trial.reply.partition(text)[2].strip())
    return next((f"an engine stops at {text!r}" for text in inner), None)


@lru_cache(maxsize=_CACHED_READERS)
def reader_of(syntax: Syntax, stop: tuple[str, ...]) -> ChatFormat:
    """The format that reads the trials. Having the stop strings, it builds the arena that requests use."""
    return ChatFormat("trial", syntax, stop)


def _parser(reader: ChatFormat, tool_choice: str = "auto") -> ChatParser:
    return reader.parser(TOOLS if reader.has_calls else None, tool_choice, start=Start.REPLY)


@lru_cache(maxsize=_CACHED_VERDICTS)
def rejection(reader: ChatFormat, trial: Trial) -> str | None:
    """Says which grammar rejects the reply, or gives `None` if all accept it."""
    for choice in ["auto"] if trial.expected.content else ["auto", "required"]:
        if not _parser(reader, choice).grammar().accepts(trial.reply):
            return f"with tool_choice={choice!r}, the grammar rejects it"
    return None


def finds_calls(reader: ChatFormat, trial: Trial) -> bool:
    """Whether the format reads the trial's calls rightly, whatever it makes of the text around them."""
    return _calls(_parser(reader).parse(trial.reply, id_seed=0)) == trial.expected.calls


def _calls(message: Message) -> tuple[ProbeCall, ...]:
    return tuple(ProbeCall(call.name, json.loads(call.arguments)) for call in message.tool_calls)


@lru_cache(maxsize=_CACHED_VERDICTS)
def misreading(reader: ChatFormat, trial: Trial) -> str | None:
    """Says how the format fails to read the reply back, or gives `None` if it succeeds."""
    message = _parser(reader).parse(trial.reply, id_seed=0)
    if message.status is not Status.COMPLETE:
        return f"reading stops at {message.error or 'its end, where the reply is ' + message.status}"
    calls = _calls(message)
    if Probe(message.reasoning, message.content, calls) == trial.expected:
        return None
    if trial.expected.calls and not calls:
        return "reading stops at its start, where no call is found"
    read = {"reasoning": message.reasoning, "content": message.content}
    read |= {f"call {index + 1}": f"{c.name}({c.arguments})" for index, c in enumerate(message.tool_calls)}
    return "it is read as " + ", ".join(f"{part} {text!r}" for part, text in read.items() if text)
