"""Finds by trial what a template must be given: its variables, and the shape of its messages."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from itertools import product
from typing import TYPE_CHECKING, Any, get_args

from attrs import evolve

from chat_formats.reading.ids import DEFAULT_STYLE
from chat_formats.templates.derive.diff import closes, first_unit, names_reasoning, without_whitespace
from chat_formats.templates.derive.probes import (
    CALLS,
    FOLLOW_UP,
    IDS,
    KEYS,
    NAMES,
    SAYS,
    TEXT,
    THINKS_AND_CALLS,
    THINKS_AND_SAYS,
    THOUGHT,
    VALUES,
    Prober,
)
from chat_formats.templates.errors import Refusal, TemplateError
from chat_formats.templates.render.message_shape import MessageShape, NoContent
from chat_formats.templates.render.messages import REASONING_KEYS

if TYPE_CHECKING:
    from chat_formats.templates.sandbox.environment import Template

_MOST_VARIABLES = 8
_REASONING_KEYS = (*REASONING_KEYS, "thought", "thoughts", "think", "tool_plan", "reasoning_text")
_REASONING_PARTS = (
    ("thinking", "thinking"),
    ("think", "think"),
    ("reasoning", "reasoning"),
    ("reasoning", "text"),
)
"""The content parts in which templates take reasoning: the type of each, and the key of its text."""
_MOST_SWITCHES = 12
_SWITCH = re.compile(
    r"(?:\b(?:if|elif|and|or|not)\s+|[=(]\s*)\(?(\w*(?:think|reason)\w*)\b(?![.(\[])([^%}]*)"
)
"""Matches a test of a variable such as `enable_thinking`, capturing the name and the rest of the test."""


def fitting_prober(template: Template, tokens: Mapping[str, str]) -> Prober:
    """A prober whose settings make this template write content, and also calls and reasoning if it can."""
    prober = Prober(template, tokens)
    for fit in (_fit_plain_turn, _fit_late_tools, _fit_last_turn, _fit_calls, _fit_reasoning):
        prober = fit(prober)
    return prober


def reasoning_switches(template: Template) -> list[dict[str, Any]]:
    """Settings that may turn reasoning on or off, such as `{"enable_thinking": False}`.

    The template's text suggests them. A variable gets each text that it is compared with, or else true and
    false.
    """
    settings: dict[tuple[str, object], None] = {}
    for name, test in _SWITCH.findall(template.text):
        texts = re.findall(r"""['"](\w+)['"]""", test) if re.match(r".*(==|!=| in )", test) else []
        if not name.endswith(("_content", "_text", "_token")):
            settings |= dict.fromkeys((name, value) for value in texts or (True, False))
    return [{name: value} for name, value in settings][:_MOST_SWITCHES]


def id_style(prober: Prober) -> str:
    """The default style of ids, or nine random characters if the template refuses or shortens the default."""
    usual = evolve(prober, id_style=DEFAULT_STYLE)
    written = usual.attempt(CALLS)
    fits = usual.ids(CALLS)[0] in written if IDS[0] in prober.turn(CALLS) else bool(written)
    return DEFAULT_STYLE if fits else f"{{random:{len(IDS[0])}}}"


def prints_python(prober: Prober) -> bool:
    """Whether arguments that are given as an object come out as Python prints them."""
    return _is_python(evolve(prober, shape=evolve(prober.shape, arguments=(dict,))).attempt(CALLS))


def _is_python(written: str) -> bool:
    return f"'{KEYS[0]}':" in written


def _fit_plain_turn(prober: Prober) -> Prober:
    """The first settings under which the template renders a prompt and a plain answer without an error."""
    errors = []
    for no_tools, needs_system, in_parts, needs_reasoning in product((False, True), repeat=4):
        shape = MessageShape(text_in_parts=in_parts, needs_reasoning=needs_reasoning)
        try:
            return _with_variables(evolve(prober, shape=shape, needs_system=needs_system, no_tools=no_tools))
        except TemplateError as error:
            errors.append(error)
    raise errors[0]


def _with_variables(prober: Prober, left: int = _MOST_VARIABLES) -> Prober:
    """Adds an empty text for each undefined variable on which the template fails."""
    try:
        prober.prompt()
        prober.turn(SAYS)
    except TemplateError as error:
        if not left or not (missing := re.search(r"'(\w+)' is undefined$", str(error))):
            raise
        return _with_variables(evolve(prober, variables={**prober.variables, missing[1]: ""}), left - 1)
    return prober


def _fit_late_tools(prober: Prober) -> Prober:
    """Notes whether the template lists the tools after the user's question."""
    late = evolve(prober, lists_tools_late=True)
    return late if NAMES[0] in prober.prompt() and late.attempt(SAYS) else prober


def _fit_last_turn(prober: Prober) -> Prober:
    """Has probes followed by a message if the template drops a last turn, or writes it as open reasoning."""
    opening, written, _ = prober.turn(SAYS).partition(TEXT)
    followed = evolve(prober, followed=True)
    earlier, written_earlier, _ = followed.attempt(SAYS).partition(TEXT)
    if not written and not written_earlier:
        raise TemplateError("the template does not write the assistant's messages")
    extra = opening.removeprefix(earlier).strip()
    is_marker = extra == first_unit(extra) and names_reasoning(extra)
    left_open = is_marker and not closes(extra, prober.template.text)
    return followed if written_earlier and (left_open or not written) else prober


def _fit_calls(prober: Prober) -> Prober:
    """The first shape of calls whose arguments the template writes. With none, the prober is unchanged."""
    forms: tuple[NoContent, ...] = get_args(NoContent)
    errors = []
    for followed, flat, form, kind in product((prober.followed, True), (False, True), forms, (dict, str)):
        shape = evolve(prober.shape, flat_calls=flat, no_content=(form,), arguments=(kind,))
        candidate = evolve(prober, shape=shape, followed=followed)
        try:
            if VALUES[0] in candidate.turn(CALLS):
                return _with_other_forms(_fit_results(candidate))
        except TemplateError as error:
            errors.append(error)
        if "tool_calls" not in prober.template.text:
            return prober
    if errors and not isinstance(errors[0], Refusal) and not prober.attempt(CALLS):
        raise errors[0]
    return prober


def _with_other_forms(prober: Prober) -> Prober:
    """Also allows each other form of arguments and of empty content that renders the same."""
    continued = VALUES[0] in prober.attempt(CALLS, continued=True)  # Prompts hold calls in past turns.

    def written(**changes: Any) -> str:
        return without_whitespace(
            evolve(prober, shape=evolve(prober.shape, **changes)).attempt(CALLS, continued)
        )

    usual, from_text, kinds = written(), written(arguments=(str,)), prober.shape.arguments
    if _is_python(usual) and f'{{"{KEYS[0]}":' in from_text:
        usual, kinds = from_text, (str,)
    elif from_text == usual and str not in kinds:
        kinds += (str,)
    forms = [form for form in get_args(NoContent) if written(arguments=kinds, no_content=(form,)) == usual]
    return evolve(prober, shape=evolve(prober.shape, arguments=kinds, no_content=tuple(forms)))


def _fit_results(prober: Prober) -> Prober:
    """Gives a tool's result the tool's name, if the template does not write a result without one."""
    if FOLLOW_UP in prober.attempt(CALLS, continued=True):
        return prober
    return evolve(prober, shape=evolve(prober.shape, named_results=True))


def _fit_reasoning(prober: Prober) -> Prober:
    """The first switch and shape under which the template writes reasoning, if there are any."""
    settings = [setting for setting in reasoning_switches(prober.template) if False not in setting.values()]
    for variables, shape in product(({}, *settings), _reasoning_shapes(prober)):
        candidate = evolve(prober, shape=shape, variables={**prober.variables, **variables})
        for probe in (THINKS_AND_SAYS, THINKS_AND_CALLS):
            # It does not count if the template printed the part as a dict, or ran it into the content.
            if re.search(f"{THOUGHT}(?!['\"]}}|{TEXT})", candidate.attempt(probe)):
                return candidate
    return prober


def _reasoning_shapes(prober: Prober) -> Iterator[MessageShape]:
    """The shapes that put reasoning where the template's text suggests that it looks for it."""
    shape, text = prober.shape, prober.template.text
    if keys := tuple(key for key in _REASONING_KEYS if re.search(rf"""[.'"]{key}\b""", text)):
        yield evolve(shape, reasoning_keys=keys)
    yield from (evolve(shape, reasoning_part=part) for part in _REASONING_PARTS if part[0] in keys)
    if "blocks" in text:
        yield evolve(shape, reasoning_in_blocks=True)
