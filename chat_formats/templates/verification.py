"""A syntax must read the renderings of a template back to their messages, and its grammars accept them."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator
from functools import lru_cache

from chat_formats.format import ChatFormat
from chat_formats.messages import Message, Status
from chat_formats.parser import ChatParser
from chat_formats.syntax import Syntax
from chat_formats.templates.errors import TemplateError
from chat_formats.templates.probes import Call, Probe
from chat_formats.templates.trials import PLAIN_CALL, TOOLS, Trial

_LONGEST_QUOTATION = 200


def faults(syntax: Syntax, stop: Iterable[str], trials: Iterable[Trial]) -> Iterator[str]:
    """A warning for each kind of reply that fails. A plain call that is misread is an error."""
    stop = [text for text in stop if not syntax.begins_call(text)]
    for trial in trials:
        misread = misreading(syntax, trial)
        if fault := misread or _early_stop(stop, trial) or rejection(syntax, trial):
            why = fault if len(fault) <= _LONGEST_QUOTATION else f"{fault[:_LONGEST_QUOTATION]} ..."
            written = f"the template writes {trial.about} as {_quoted(trial.reply)}"
            report = f"{written}, which cannot be read back: {why}"
            if misread and trial.about == PLAIN_CALL:
                raise TemplateError(report)
            yield report


def _quoted(text: str) -> str:
    half = _LONGEST_QUOTATION // 2
    return repr(text) if len(text) <= _LONGEST_QUOTATION else f"{text[:half]!r} ... {text[-half:]!r}"


def _early_stop(stop: list[str], trial: Trial) -> str | None:
    inner = (text for text in stop if trial.reply.partition(text)[2].strip())
    return next((f"an engine stops at {text!r}" for text in inner), None)


@lru_cache(maxsize=64)
def trial_parser(syntax: Syntax, tool_choice: str = "auto") -> ChatParser:
    return ChatFormat("trial", syntax).parser(TOOLS if syntax.calls else None, tool_choice)


@lru_cache(maxsize=256)
def rejection(syntax: Syntax, trial: Trial) -> str | None:
    """Which grammar rejects the reply, if one does."""
    for choice in ["auto"] if trial.expected.content else ["auto", "required"]:
        if not trial_parser(syntax, choice).grammar().accepts(trial.reply):
            return f"with tool_choice={choice!r}, the grammar rejects it"
    return None


def finds_calls(syntax: Syntax, trial: Trial) -> bool:
    """Whatever it makes of the text around them."""
    return _calls(trial_parser(syntax).parse(trial.reply, id_seed=0)) == trial.expected.calls


def _calls(message: Message) -> tuple[Call, ...]:
    return tuple(Call(call.name, json.loads(call.arguments)) for call in message.tool_calls)


def misreading(syntax: Syntax, trial: Trial) -> str | None:
    """How the syntax fails to read the reply back, if it does."""
    message = trial_parser(syntax).parse(trial.reply, id_seed=0)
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
