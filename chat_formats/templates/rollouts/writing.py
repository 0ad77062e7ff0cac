"""Writes a message as the model would: cuts it out of a rendering, and proves it by reading it back.

A template shows a turn as history, which need not continue the prompt. It may lack the `<think>` that the
prompt has opened, or the end of turn. So there are a few candidates, and the first that reads back wins.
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
"""So many headers are tried as the start of a turn, and so many stop strings as its end."""

_brief = Repr()
_brief.maxstring = 120


class _Essence(NamedTuple):
    """What must survive. Templates trim texts, and may reorder keys."""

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
        wanted, misread = _essence_of(message, outline, parser.start), []
        for text in _candidates(conversation.marked(message), window, parser.start):
            read = parser.parse(text.replace(MARK, ""), id_seed=0)
            if read.status is Status.COMPLETE and _essence_read(read) == wanted:
                return text
            misread.append((text.replace(MARK, ""), read))
        if not misread:
            raise RequestError("no rendering shows it as a turn that ends")
        raise RequestError(_why_not(wanted, *max(misread, key=lambda it: any(_essence_read(it[1])))))
    except (RequestError, TemplateError) as error:
        raise type(error)(f"messages[{message[PLACE]}] cannot be written: {error}") from None


# The candidates


def _candidates(message: Json, window: Window, start: Start) -> Iterator[str]:
    renderer = window.renderer
    stops = stop_pattern(renderer.reader.stop)
    ending = find_ending(renderer.habits, renderer.reader.stop, "tool_calls" in message)
    for rendering in _renderings(message, window):
        for turn in _turns(rendering, window, start, message):
            yield from (turn[: stop.end()] for stop in islice(stops.finditer(turn), _MOST_CUTS))
            if not ending.last_stop:
                yield turn.rstrip() + (ending.spaced_closer if ending.opens_next else "")


def _renderings(message: Json, window: Window) -> Iterator[str]:
    """With the message as the last turn, as a past one, and as the first. A template may spoil any."""
    before = window.given or [ANY_USER]  # It may join two turns of the assistant.
    yield window.text([*before, message], generation=False)
    calls = message.get("tool_calls", ())
    results = [{"role": "tool", "tool_call_id": call["id"], "content": "Done."} for call in calls]
    with suppress(TemplateError):
        yield window.text([*before, message, *(results or [ANY_USER])], generation=True)
    with suppress(TemplateError):
        yield window.renderer.rendering([ANY_USER, message], window.renderer.tools, False, checked=False)


def _turns(rendering: str, window: Window, start: Start, message: Json) -> Iterator[str]:
    """What may follow the prompt: from the start of a turn to the end of the rendering."""
    prompt, renderer = window.prompt, window.renderer
    if window.given and rendering.startswith(prompt):
        yield rendering[len(prompt) :]
    outline, reasoning = renderer.reader.outline, message.get("reasoning_content", "")
    space = prompt[len(prompt.rstrip()) :]
    for begin in _beginnings(rendering, window):
        turn = _fitted(rendering[begin:], reasoning.strip(), outline, start, space)
        yield turn.lstrip() if space else turn


def _beginnings(rendering: str, window: Window) -> Iterator[int]:
    """Where the turn may begin: where the prompt's markers of reasoning do, or else after a header."""
    reader, stem = window.renderer.reader, window.prompt.rstrip()
    for opener, closer in reasoning_pairs(reader.outline)[:1]:
        stem = stem.removesuffix(closer.strip()).rstrip().removesuffix(opener.strip()).rstrip()
    if window.given and rendering.startswith(stem):
        yield len(stem)
    headers = (re.finditer(re.escape(header.rstrip()), rendering) for header in reader.turn_headers)
    yield from sorted((found.end() for each in headers for found in each), reverse=True)[:_MOST_CUTS]


def _fitted(turn: str, reasoning: str, outline: Reply, start: Start, space: str) -> str:
    """The turn with its reasoning, less the markers that the prompt has written. That ends in `space`."""
    if not (pairs := reasoning_pairs(outline)):
        return turn
    opener, closer = (marker.strip() or marker for marker in pairs[0])
    opened = turn.lstrip().removeprefix(opener) if turn.lstrip().startswith(opener) else turn
    inside, is_closed, answer = opened.partition(closer) if closer else ("", "", opened)
    if not is_closed or inside.strip() not in ("", reasoning):
        inside, answer = space, space + opened.lstrip("\n")
    if inside.strip() != reasoning:  # The template drops it.
        inside = f"{space}{reasoning}{space}"
    if start is Start.REASONING:
        return inside + closer + answer
    if start is Start.REPLY:
        return turn if reasoning in turn else pairs[0][0] + inside + closer + answer
    return (
        without_prefix(answer, outline.content.open.text) if start is Start.CONTENT else answer.lstrip("\n")
    )


# The proof


def _with_reasoning_apart(message: Json, outline: Reply) -> Json:
    """Many data sets have the reasoning inside the content, between its markers."""
    reasoning, content = reasoning_of(message) or "", message.get("content")
    for opener, closer in reasoning_pairs(outline)[:1] if isinstance(content, str) and not reasoning else ():
        inside, is_closed, answer = str(content).lstrip().partition(closer.strip() or "\0")
        if is_closed and inside.startswith(opener.strip()):
            reasoning = inside.removeprefix(opener.strip()).strip()
            message = message | {"content": answer.lstrip("\n")}
    return message | {"reasoning_content": reasoning} if reasoning else message


def _essence_of(message: Json, outline: Reply, start: Start) -> _Essence:
    """It raises if no text could read back as the message."""
    reasoning, content = message.get("reasoning_content", ""), message.get("content", "")
    if not isinstance(reasoning, str) or not isinstance(content, str):
        raise RequestError("a model writes only text, and its content or its reasoning is none")
    if reasoning.strip() and outline.reasoning is None:
        raise RequestError("it has reasoning, and the format has none; leave that out")
    if reasoning.strip() and start not in (Start.REPLY, Start.REASONING):
        raise RequestError("it has reasoning, and the prompt closes that; pass enable_thinking=True")
    calls = []
    for index, call in enumerate(message.get("tool_calls", ())):
        arguments = call["function"]["arguments"]
        if not (text := _canonical(arguments)).startswith(("{}", '{"')) or text.startswith(
            '{"invalid_arguments"'
        ):
            raise RequestError(f"the arguments of tool_calls[{index}] are no JSON object")
        calls.append((call["function"]["name"], text))
    return _Essence(reasoning.strip(), content.strip(), calls)


def _essence_read(read: Message) -> _Essence:
    calls = [(call.name, _canonical(call.arguments)) for call in read.tool_calls]
    return _Essence(read.reasoning.strip(), read.content.strip(), calls)


def _canonical(arguments: Json | str) -> str:
    """As text, since Python takes `True` for `1`. It is empty for what is no JSON."""
    with suppress(ValueError, RecursionError):
        value = json.loads(arguments) if isinstance(arguments, str) else arguments
        return json.dumps(value, sort_keys=True, ensure_ascii=False)
    return ""


def _why_not(wanted: _Essence, text: str, read: Message) -> str:
    got = _essence_read(read)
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
