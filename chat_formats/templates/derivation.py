"""From a template to all that a format needs, checked against fresh renderings."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

from attrs import evolve, frozen

from chat_formats.models import MODULES
from chat_formats.prompts import last_turn, start_after
from chat_formats.registry import built_in
from chat_formats.request import Start
from chat_formats.syntax import Calls, Syntax
from chat_formats.templates.answers import find_syntax
from chat_formats.templates.indentation import with_padding
from chat_formats.templates.inputs import fitting_prober
from chat_formats.templates.probes import CALLS, FOLLOW_UP, SAYS, VALUES, Prober
from chat_formats.templates.reasoning import find_reasoning
from chat_formats.templates.recognition import Evidence, recognise
from chat_formats.templates.replies import Replies
from chat_formats.templates.texts import after, without_prefix
from chat_formats.templates.trials import Trial, trials
from chat_formats.templates.turns import end_of_results, ending_of_calls, ending_of_content, find_beginning
from chat_formats.templates.verification import faults

if TYPE_CHECKING:
    from chat_formats.templates.sandbox import Template

_UNKNOWN_EOS = "<|eos_token|>"


@frozen
class Derivation:
    syntax: Syntax
    recognized: str | None
    calls: tuple[Calls, ...]
    """As they were read off the template, also if a named format took their place."""
    stop: tuple[str, ...]
    headers: tuple[str, ...]
    usual_prompt: str
    prober: Prober
    tokens: Mapping[str, str]
    """The special tokens to render with."""
    trials: tuple[Trial, ...]
    warnings: tuple[str, ...]


def derive(template: Template, tokens: Mapping[str, str], recognize: bool) -> Derivation:
    probing_tokens = {"bos_token": "", **tokens, "eos_token": tokens.get("eos_token") or _UNKNOWN_EOS}
    prober = fitting_prober(template, probing_tokens)
    has_calls = VALUES[0] in prober.attempt(CALLS)
    replies = _replies(prober, has_calls)
    syntax, stop = _with_inner_stops(find_syntax(replies), [end.stop for end in replies.endings if end.stop])

    fresh = evolve(replies, prober=evolve(prober, id_style=syntax.id_style))
    after_result = fresh.after_result() if has_calls else None
    results = list(trials(fresh, after_result, has_calls))
    tried = [result for result in results if isinstance(result, Trial)]
    syntax = _also_for(after_result, syntax) if after_result else syntax
    syntax = with_padding(syntax, (trial.reply for trial in tried))

    evidence = Evidence(syntax, replies.beginning.header, tuple(stop), tuple(tried))
    named, syntax, stop = (recognize and recognise(evidence)) or (None, syntax, stop)
    headers = _headers(replies, syntax, stop)
    warnings = [result for result in results if isinstance(result, str)] + [*faults(syntax, stop, tried)]
    if _takes_result_for_reply(prober, headers, stop):
        warnings.append("a reply to a tool's result cannot be read back: no marker shows where it begins")

    eos = tokens.get("eos_token") or (_usual_eos(headers) if _UNKNOWN_EOS in stop else "")
    tokens = {**probing_tokens, "eos_token": eos}
    if _UNKNOWN_EOS in stop:
        warnings.append(
            f"turns end in eos_token, which was not given to from_template: it is taken as {eos!r}"
        )
    warnings += _lacks(prober, has_calls)
    return Derivation(
        syntax,
        named.name if named else None,
        tuple(evidence.calls),
        tuple(dict.fromkeys(filter(None, (text.replace(_UNKNOWN_EOS, eos) for text in stop)))),
        headers,
        _usual_prompt(prober, tokens),
        prober,
        tokens,
        tuple(tried),
        tuple(warnings),
    )


def _replies(prober: Prober, has_calls: bool) -> Replies:
    beginning = find_beginning(prober)
    endings = [ending_of_content(prober, beginning)]
    if has_calls:
        endings.append(ending_of_calls(prober, beginning, endings[0]))
    replies = Replies(prober, beginning, tuple(endings))
    return evolve(replies, reasoning=find_reasoning(replies))


def _also_for(after_result: Replies, syntax: Syntax) -> Syntax:
    """After a tool's result, the model may have to write what the prompt otherwise does."""
    header, reasoning = after_result.beginning.left_to_model, syntax.reasoning
    reply = without_prefix(after_result.as_written(SAYS), header)
    if reasoning and after(reply, reasoning.close) is not None:
        reasoning = evolve(reasoning, lone_close=True)
    return evolve(syntax, header=header, reasoning=reasoning)


def _with_inner_stops(syntax: Syntax, stop: list[str]) -> tuple[Syntax, list[str]]:
    """A marker that also ends the first part of a reply must not stop an engine. It is only dropped."""
    content = syntax.content
    joints = [syntax.reasoning.close if syntax.reasoning else "", content.before_calls or ""]
    joints += [calls.separator for calls in syntax.calls if isinstance(calls, Calls)]
    inner = [text for text in stop if any(text in joint for joint in joints)]
    if not inner:
        return syntax, stop
    content = evolve(content, turn_close=content.turn_close + inner[0])
    return evolve(syntax, content=content), [text for text in stop if text not in inner]


def _headers(replies: Replies, syntax: Syntax, stop: Sequence[str]) -> tuple[str, ...]:
    """Text that a prompt adds, and that is no marker of the syntax, counts as part of the header."""
    beginning = replies.beginning
    header = beginning.header.lstrip()
    extras = [text for text in beginning.openings if start_after(text, syntax) is Start.MID_CONTENT]
    headers = [*(header.rstrip() + text for text in extras), header]
    has_no_header = beginning.header == beginning.lead_in
    if syntax.calls and (has_no_header or _takes_result_for_reply(replies.prober, headers, stop)):
        headers += end_of_results(replies.prober, header)
    return tuple(dict.fromkeys(text for text in headers if text.strip() and _UNKNOWN_EOS not in text))


def _takes_result_for_reply(prober: Prober, headers: Sequence[str], stop: Sequence[str]) -> bool:
    """Whether a prompt that ends after a tool's result seems to end inside the assistant's turn."""
    return FOLLOW_UP in (last_turn(prober.attempt(CALLS, continued=True), headers, stop) or "")


def _usual_eos(headers: Sequence[str]) -> str:
    """A template's text does not spell its `eos_token`, but one of a known family has that family's."""
    family = (named for named in map(built_in, MODULES) if not set(headers).isdisjoint(named.turn_headers))
    return next((named.stop[0] for named in family if len(named.stop) == 1), "")


def _usual_prompt(prober: Prober, tokens: Mapping[str, str]) -> str:
    """With no variable set that could be left out."""
    return evolve(prober, variables={**dict.fromkeys(_required(prober), ""), **tokens}).prompt()


def _required(prober: Prober) -> list[str]:
    return [name for name, value in prober.variables.items() if value == "" and name != "bos_token"]


def _lacks(prober: Prober, has_calls: bool) -> Iterator[str]:
    for name in _required(prober):
        yield f"the template needs the variable {name}"
    if not has_calls and "tools" in prober.template.text:
        yield "the template takes tools, but writes no calls to learn their syntax from"
