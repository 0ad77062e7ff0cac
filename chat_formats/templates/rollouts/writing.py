"""Writes a message as the model would, by cutting it out of a rendering, and checks that by parsing it.

A template renders a turn as history, which need not fit after the generation prompt. It may lack the
reasoning that the prompt has opened with `<think>`, or the end of turn. So several candidates are tried, and
the first that parses back to the message wins.
"""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from reprlib import Repr
from typing import NamedTuple

from chat_formats.combinators import Reply
from chat_formats.errors import RequestError
from chat_formats.messages import Message, Status
from chat_formats.parser import ChatParser
from chat_formats.prompt import MARK
from chat_formats.request import Start
from chat_formats.starts import reasoning_pairs
from chat_formats.templates.derive.diff import without_prefix
from chat_formats.templates.errors import TemplateError
from chat_formats.templates.render.messages import PLACE, reasoning_of
from chat_formats.templates.rollouts.conversation import Conversation
from chat_formats.templates.rollouts.endings import find_ending, stop_pattern
from chat_formats.templates.rollouts.window import ANY_USER, Window
from chat_formats.tools import Json

_MOST_CUTS = 16
"""How many headers are tried as the start of a turn, and how many stop strings as its end."""

_brief = Repr()
_brief.maxstring = 120


class _Meaning(NamedTuple):
    """What must be the same after parsing. It ignores that templates trim texts and reorder keys."""

    reasoning: str
    content: str
    calls: list[tuple[str, str]]


def written(message: Json, conversation: Conversation, parser: ChatParser) -> str:
    """The text, with marks, of a plain message as the next reply. `parser` must read it back."""
    if (window := conversation.window).continued:
        raise RequestError("continue_final_message leaves a reply to be sampled, so none can be written")
    outline = window.renderer.reader.outline
    message = _with_reasoning_apart(message, outline)
    try:
        wanted, misread = _meaning_given(message, outline, parser.start), []
        for text in _candidates(conversation.marked(message), window, parser.start):
            read = parser.parse(text.replace(MARK, ""), id_seed=0)
            if read.status is Status.COMPLETE and _meaning_read(read) == wanted:
                return text
            misread.append((text.replace(MARK, ""), read))
        if not misread:
            raise RequestError("no rendering shows it as a turn that ends")
        # The error shows the first candidate that was read as anything at all.
        text, read = max(misread, key=lambda it: any(_meaning_read(it[1])))
        raise RequestError(_why_not(wanted, text, read))
    except (RequestError, TemplateError) as error:
        raise type(error)(f"messages[{message[PLACE]}] cannot be written: {error}") from None


# The candidates


def _candidates(message: Json, window: Window, start: Start) -> Iterator[str]:
    """The texts that may be the reply, from the likeliest on."""
    renderer = window.renderer
    stops = stop_pattern(renderer.reader.stop)
    ending = find_ending(renderer.habits, renderer.reader.stop, "tool_calls" in message)
    for rendering in _renderings(message, window):
        for turn in _turns(rendering, window, start, message):
            yield from (turn[: stop.end()] for stop in islice(stops.finditer(turn), _MOST_CUTS))
            if not ending.last_stop:
                yield turn.rstrip() + (ending.spaced_closer if ending.opens_next else "")


def _renderings(message: Json, window: Window) -> Iterator[str]:
    """Renders the message as the last turn, as a past one, and as the first. A template may spoil any."""
    before = window.given or [ANY_USER]  # A template may join two turns of the assistant in a row.
    yield window.text([*before, message], generation=False)
    calls = message.get("tool_calls", ())
    results = [{"role": "tool", "tool_call_id": call["id"], "content": "Done."} for call in calls]
    with suppress(TemplateError):
        yield window.text([*before, message, *(results or [ANY_USER])], generation=True)
    with suppress(TemplateError):
        yield window.renderer.rendering([ANY_USER, message], window.renderer.tools, False, checked=False)


def _turns(rendering: str, window: Window, start: Start, message: Json) -> Iterator[str]:
    """The texts that may follow the prompt, each from a start of the turn to the end of the rendering."""
    prompt, renderer = window.prompt, window.renderer
    if window.given and rendering.startswith(prompt):
        yield rendering[len(prompt) :]
    outline, reasoning = renderer.reader.outline, message.get("reasoning_content", "")
    space = prompt[len(prompt.rstrip()) :]
    for begin in _beginnings(rendering, window):
        turn = _fitted_to_prompt(rendering[begin:], reasoning.strip(), outline, start, space)
        yield turn.lstrip() if space else turn


def _beginnings(rendering: str, window: Window) -> Iterator[int]:
    """Where the turn may begin: after the prompt without its markers of reasoning, or else after a header."""
    reader, stem = window.renderer.reader, window.prompt.rstrip()
    for opener, closer in reasoning_pairs(reader.outline)[:1]:
        stem = stem.removesuffix(closer.strip()).rstrip().removesuffix(opener.strip()).rstrip()
    if window.given and rendering.startswith(stem):
        yield len(stem)
    headers = (re.finditer(re.escape(header.rstrip()), rendering) for header in reader.turn_headers)
    yield from sorted((found.end() for each in headers for found in each), reverse=True)[:_MOST_CUTS]


def _fitted_to_prompt(turn: str, reasoning: str, outline: Reply, start: Start, space: str) -> str:
    """The turn as it continues the prompt, which ends in the whitespace `space`.

    Reasoning that the template dropped is put back, and markers that the prompt has written are removed.
    """
    if not (pairs := reasoning_pairs(outline)):
        return turn
    opener, closer = (marker.strip() or marker for marker in pairs[0])
    opened = turn.lstrip().removeprefix(opener) if turn.lstrip().startswith(opener) else turn
    inside, is_closed, answer = opened.partition(closer) if closer else ("", "", opened)
    if not is_closed or inside.strip() not in ("", reasoning):
        inside, answer = space, space + opened.lstrip("\n")
    if inside.strip() != reasoning:  # The template has dropped the reasoning.
        inside = f"{space}{reasoning}{space}"
    if start is Start.REASONING:
        return inside + closer + answer
    if start is Start.REPLY:
        return turn if reasoning in turn else pairs[0][0] + inside + closer + answer
    if start is Start.CONTENT:
        return without_prefix(answer, outline.content.open.text)
    return answer.lstrip("\n")


# The check


def _with_reasoning_apart(message: Json, outline: Reply) -> Json:
    """Moves reasoning to its own field. Many data sets have it inside the content, between its markers."""
    reasoning, content = reasoning_of(message) or "", message.get("content")
    if isinstance(content, str) and not reasoning and (pairs := reasoning_pairs(outline)):
        opener, closer = (marker.strip() for marker in pairs[0])
        inside, is_closed, answer = content.lstrip().partition(closer) if closer else ("", "", "")
        if is_closed and inside.startswith(opener):
            reasoning = inside.removeprefix(opener).strip()
            message = message | {"content": answer.lstrip("\n")}
    return message | {"reasoning_content": reasoning} if reasoning else message


def _meaning_given(message: Json, outline: Reply, start: Start) -> _Meaning:
    """The meaning of a message that is to be written. It raises if no text could parse to that."""
    reasoning, content = message.get("reasoning_content", ""), message.get("content", "")
    if not isinstance(reasoning, str) or not isinstance(content, str):
        raise RequestError("a model writes only text, and its content or its reasoning is none")
    if reasoning.strip() and outline.reasoning is None:
        raise RequestError("it has reasoning, and the format has none; leave that out")
    if reasoning.strip() and start not in (Start.REPLY, Start.REASONING):
        raise RequestError("it has reasoning, and the prompt closes that; pass enable_thinking=True")
    calls = []
    for index, call in enumerate(message.get("tool_calls", ())):
        text = _canonical(call["function"]["arguments"])
        # A plain message may have broken arguments wrapped in an object, under this key.
        if not text.startswith("{") or text.startswith('{"invalid_arguments"'):
            raise RequestError(f"the arguments of tool_calls[{index}] are no JSON object")
        calls.append((call["function"]["name"], text))
    return _Meaning(reasoning.strip(), content.strip(), calls)


def _meaning_read(read: Message) -> _Meaning:
    calls = [(call.name, _canonical(call.arguments)) for call in read.tool_calls]
    return _Meaning(read.reasoning.strip(), read.content.strip(), calls)


def _canonical(arguments: Json | str) -> str:
    """The arguments as JSON with sorted keys, or an empty text if they are no JSON.

    They are compared as text, since in Python `True == 1`.
    """
    with suppress(ValueError, RecursionError):
        value = json.loads(arguments) if isinstance(arguments, str) else arguments
        return json.dumps(value, sort_keys=True, ensure_ascii=False)
    return ""


def _why_not(wanted: _Meaning, text: str, read: Message) -> str:
    """Says how a candidate's `text`, parsed as `read`, differs from what is wanted."""
    got = _meaning_read(read)
    if read.status is not Status.COMPLETE:
        fault = f"is {read.status}"
    elif len(got.calls) != len(wanted.calls):
        fault = f"has {len(got.calls)} of its {len(wanted.calls)} calls"
        fault += " beside the text" if wanted.content else ""
    elif got.calls != wanted.calls:
        index, (name, arguments) = next(it for it in enumerate(got.calls) if it[1] != wanted.calls[it[0]])
        fault = f"has tool_calls[{index}] as {_brief.repr(f'{name}({arguments})')}"
    elif wanted.calls and wanted.content and not got.content:
        fault = "lacks the text beside the call"
    else:
        field = "content" if got.content != wanted.content else "reasoning"
        fault = f"has the {field} {_brief.repr(getattr(got, field))}"
    return f"the template writes {_brief.repr(text)}, and read back, that {fault}"
