"""Runs the steps that derive a format from a template, and gathers their results."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property, partial
from typing import TYPE_CHECKING

from attrs import evolve, frozen

from chat_formats.combinators import Reply
from chat_formats.format import ChatFormat
from chat_formats.models import MODULES
from chat_formats.reading.ids import DEFAULT_STYLE
from chat_formats.registry import built_in
from chat_formats.request import Start
from chat_formats.starts import last_turn, start_in_turn
from chat_formats.syntax import Calls, Syntax
from chat_formats.syntax.reply import outline_of
from chat_formats.templates.derive.answers import find_syntax
from chat_formats.templates.derive.diff import after, without_prefix
from chat_formats.templates.derive.indentation import with_padding
from chat_formats.templates.derive.inputs import fitting_prober
from chat_formats.templates.derive.probes import CALLS, FOLLOW_UP, SAYS, VALUES, Prober
from chat_formats.templates.derive.reasoning import find_reasoning
from chat_formats.templates.derive.recognition import Evidence, recognize_format
from chat_formats.templates.derive.replies import (
    Replies,
    end_of_calls,
    end_of_content,
    find_turn_start,
    header_after_results,
)
from chat_formats.templates.derive.verification import (
    Trial,
    check_plain_call,
    faults,
    reader_of,
    render_trials,
)

if TYPE_CHECKING:
    from chat_formats.templates.sandbox.environment import Template

_UNKNOWN_EOS = "<|eos_token|>"
"""The placeholder for an `eos_token` that the caller did not give."""


@frozen(slots=False)
class Derivation:
    """All that was found out about a template."""

    syntax: Syntax
    recognized: str | None
    """The name of the built-in format whose calls it writes."""
    calls: tuple[Calls, ...]
    """The calls as they were read off the template, even if `syntax` has a named format's instead."""
    stop: tuple[str, ...]
    headers: tuple[str, ...]
    usual_prompt: str
    """The generation prompt under the template's defaults."""
    prober: Prober
    tokens: Mapping[str, str]
    """The special tokens to render with."""
    variables: Mapping[str, str]
    """Those, and an empty text for each variable that the template cannot do without."""
    id_style: str
    trials: tuple[Trial, ...]
    find_faults: Callable[[], Iterator[str]]
    """Runs all the trials. That is slow, so it waits until the warnings are asked for."""
    other_warnings: tuple[str, ...]

    @cached_property
    def warnings(self) -> tuple[str, ...]:
        return (*self.find_faults(), *self.other_warnings)


def derive(
    template: Template, tokens: Mapping[str, str], recognize: bool, paired: ChatFormat | None
) -> Derivation:
    """Derives a format. `tokens` are the special tokens, such as `eos_token`. Call it inside `budgeted`.

    If the caller has `paired` the template with a format, that is the one which must read the trials.
    """
    probing_tokens = {"bos_token": "", **tokens, "eos_token": tokens.get("eos_token") or _UNKNOWN_EOS}
    prober = fitting_prober(template, probing_tokens)
    has_calls = VALUES[0] in prober.attempt(CALLS)
    replies = _find_replies(prober, has_calls)
    stop = tuple(end.stop for end in replies.turn_ends if end.stop)
    syntax, stop = _without_inner_stops(find_syntax(replies), stop)

    # Render the trials, and allow for what only they show.
    fresh = evolve(replies, prober=evolve(prober, id_style=syntax.id_style))
    after_result = fresh.after_result() if has_calls else None
    results = list(render_trials(fresh, after_result, has_calls))
    tried = [result for result in results if isinstance(result, Trial)]
    syntax = _allowing_for_results(after_result, syntax) if after_result else syntax
    syntax = with_padding(syntax, (trial.reply for trial in tried))

    evidence = Evidence(syntax, replies.turn_start.header, stop, tuple(tried))
    named = None
    if recognize and (recognized := recognize_format(evidence)):
        named, syntax, stop = recognized
    headers = _headers(replies, paired.outline if paired else outline_of(syntax), stop)
    id_style = syntax.id_style
    if paired:
        inner = paired.parser().markers  # What seemed to end the turn may be a marker of its calls.
        stop = (*(text for text in stop if text in paired.stop or text.strip() not in inner), *paired.stop)
        headers = tuple(dict.fromkeys([*headers, *paired.turn_headers]))
        if id_style == DEFAULT_STYLE:
            id_style = getattr(paired.definition, "id_style", id_style)
    else:
        check_plain_call(reader_of(syntax, stop), tried)
    warnings = []
    if _takes_result_for_reply(prober, headers, stop):
        warnings.append("a reply to a tool's result cannot be read back: no marker shows where it begins")

    # Replace the placeholder for a missing `eos_token` by the best guess.
    eos = tokens.get("eos_token") or (_usual_eos(headers) if _UNKNOWN_EOS in stop else "")
    tokens = {**probing_tokens, "eos_token": eos}
    if _UNKNOWN_EOS in stop:
        warnings.append(
            f"turns end in eos_token, which was not given to from_template: it is taken as {eos!r}"
        )
    warnings += _input_warnings(prober, has_calls)
    variables = {**dict.fromkeys(_required_variables(prober), ""), **tokens}
    return Derivation(
        syntax=syntax,
        recognized=named.name if named else None,
        calls=tuple(evidence.calls),
        stop=tuple(dict.fromkeys(filter(None, (text.replace(_UNKNOWN_EOS, eos) for text in stop)))),
        headers=headers,
        usual_prompt=evolve(prober, variables=variables).prompt(),
        prober=prober,
        tokens=tokens,
        variables=variables,
        id_style=id_style,
        trials=tuple(tried),
        find_faults=partial(faults, paired or reader_of(syntax, stop), stop, results),
        other_warnings=tuple(warnings),
    )


def _find_replies(prober: Prober, has_calls: bool) -> Replies:
    turn_start = find_turn_start(prober)
    turn_ends = [end_of_content(prober, turn_start)]
    if has_calls:
        turn_ends.append(end_of_calls(prober, turn_start, turn_ends[0]))
    replies = Replies(prober, turn_start, tuple(turn_ends))
    return evolve(replies, reasoning=find_reasoning(replies))


def _allowing_for_results(after_result: Replies, syntax: Syntax) -> Syntax:
    """After a tool's result, the model may have to write the header, or the closer of reasoning, itself."""
    header, reasoning = after_result.turn_start.left_to_model, syntax.reasoning
    reply = without_prefix(after_result.as_written(SAYS), header)
    if reasoning and after(reply, reasoning.close) is not None:
        reasoning = evolve(reasoning, lone_close=True)
    return evolve(syntax, header=header, reasoning=reasoning)


def _without_inner_stops(syntax: Syntax, stop: tuple[str, ...]) -> tuple[Syntax, tuple[str, ...]]:
    """Removes the stop strings that also stand between two parts of a reply.

    An engine would stop at them too soon. The parser drops the first of them at the end of a reply instead.
    """
    content = syntax.content
    separators = [syntax.reasoning.close if syntax.reasoning else "", content.before_calls or ""]
    separators += [calls.separator for calls in syntax.calls if isinstance(calls, Calls)]
    inner = [text for text in stop if any(text in separator for separator in separators)]
    if not inner:
        return syntax, stop
    content = evolve(content, turn_close=content.turn_close + inner[0])
    return evolve(syntax, content=content), tuple(text for text in stop if text not in inner)


def _headers(replies: Replies, outline: Reply, stop: Sequence[str]) -> tuple[str, ...]:
    """The texts after which the assistant's turn begins in a prompt.

    If a generation prompt adds text that is no marker of a reply, that counts as part of the header.
    """
    turn_start = replies.turn_start
    header = turn_start.header.lstrip()
    extras = [text for text in turn_start.openings if start_in_turn(text, outline) is Start.MID_CONTENT]
    headers = [*(header.rstrip() + text for text in extras), header]
    has_no_header = turn_start.header == turn_start.before_reply
    if outline.calls and (has_no_header or _takes_result_for_reply(replies.prober, headers, stop)):
        headers += header_after_results(replies.prober, header)
    return tuple(dict.fromkeys(text for text in headers if text.strip() and _UNKNOWN_EOS not in text))


def _takes_result_for_reply(prober: Prober, headers: Sequence[str], stop: Sequence[str]) -> bool:
    """Whether a prompt that ends after a tool's result seems to end inside the assistant's turn."""
    return FOLLOW_UP in (last_turn(prober.attempt(CALLS, continued=True), headers, stop) or "")


def _usual_eos(headers: Sequence[str]) -> str:
    """Guesses a missing `eos_token`: it is the only stop string of a built-in format with the same header."""
    family = (named for named in map(built_in, MODULES) if not set(headers).isdisjoint(named.turn_headers))
    return next((named.stop[0] for named in family if len(named.stop) == 1), "")


def _required_variables(prober: Prober) -> list[str]:
    """The variables on which the template failed until they were given an empty text."""
    return [name for name, value in prober.variables.items() if value == "" and name != "bos_token"]


def _input_warnings(prober: Prober, has_calls: bool) -> Iterator[str]:
    for name in _required_variables(prober):
        yield f"the template needs the variable {name}"
    if not has_calls and "tools" in prober.template.text:
        yield "the template takes tools, but writes no calls to learn their syntax from"
