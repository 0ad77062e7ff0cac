"""Derives the syntax of what follows reasoning: content, calls, and the text between the two."""

from __future__ import annotations

from attrs import evolve

from chat_formats.syntax import PYTHON, Calls, Content, Syntax
from chat_formats.templates.derive.arguments import WriteCalls
from chat_formats.templates.derive.calls import find_calls
from chat_formats.templates.derive.diff import (
    after,
    common_suffix,
    without_prefix,
    without_suffix,
    without_whitespace,
)
from chat_formats.templates.derive.indentation import with_and_without_indentation
from chat_formats.templates.derive.inputs import id_style, prints_python
from chat_formats.templates.derive.probes import (
    CALL,
    CALLS,
    IDS,
    NAMES,
    OTHER_CALL,
    SAYS,
    TEXT,
    VALUES,
    Probe,
    ProbeCall,
)
from chat_formats.templates.derive.replies import Replies


def find_syntax(replies: Replies) -> Syntax:
    """The description of a reply. It has no calls if the template writes none that can be described."""
    one_call = replies.attempt(CALLS)
    content = _content(replies.of(SAYS), one_call)
    syntax = Syntax((), replies.reasoning, content)
    if VALUES[0] not in one_call:
        return syntax

    # A message with both content and a call shows their order, and what stands between them.
    opener, has_text, rest = replies.attempt(Probe(content=TEXT, calls=(CALL,))).partition(TEXT)
    as_reasoning = replies.reasoning and without_whitespace(opener) == without_whitespace(
        replies.reasoning.open
    )
    has_content_first = bool(has_text) and VALUES[0] in rest and not as_reasoning
    if has_content_first and without_whitespace(opener) != without_whitespace(content.open):
        content = evolve(content, aside=opener.lstrip("\n") if opener.strip() else "")

    def write_calls(*calls: ProbeCall) -> str:
        return _only_calls(replies.attempt(Probe(calls=calls)), content)

    syntax = evolve(syntax, id_style=id_style(replies.prober))
    if (found := find_calls(write_calls)) is None:
        return syntax
    calls, style = found
    if prints_python(replies.prober):
        calls = _with_python(calls)
    if has_content_first:
        calls, content = _with_text_before_calls(
            calls, content, without_prefix(rest, content.close), write_calls(CALL)
        )
        content = evolve(content, kept_empty=bool(opener.strip()) and after(one_call, opener) is not None)
    else:
        content = evolve(content, before_calls=None if content.open else "", after_calls=VALUES[0] in opener)
    spellings = with_and_without_indentation(_with_longer_close(calls, write_calls))
    return evolve(syntax, calls=spellings, content=content, id_style=style or syntax.id_style)


def _with_python(calls: Calls) -> Calls:
    """Allows Python's literals in arguments that are written as one object."""
    dialect = calls.call.arguments
    if dialect.arguments:
        return calls
    return evolve(calls, call=evolve(calls.call, arguments=PYTHON))


def _with_longer_close(calls: Calls, write_calls: WriteCalls) -> tuple[Calls, ...]:
    """Adds a second spelling if the template has a longer closer after several calls than after one."""
    one, two = (write_calls(*some).rpartition(VALUES[1])[2] for some in ([CALL], [CALL, OTHER_CALL]))
    extra = two.removeprefix(one)
    if not calls.parallel or extra == two or not extra.strip():
        return (calls,)
    return evolve(calls, section_close=calls.section_close + extra), calls


def _content(reply: str, one_call: str) -> Content:
    """Reads the markers of content off a plain reply. What also ends a call belongs to the turn instead."""
    opener, _, closer = reply.partition(TEXT)
    if not opener.strip():
        return Content(indent=opener.rpartition("\n")[2], turn_close=closer)
    own = closer.removesuffix(common_suffix(closer, one_call)) if VALUES[0] in one_call else closer
    own = own.rstrip()
    return Content(opener.lstrip("\n"), own, turn_close=closer.removeprefix(own))


def _only_calls(reply: str, content: Content) -> str:
    """Strips from a reply with only calls the markers of its empty content, and those that end any reply."""
    for opener in filter(None, (content.open, content.aside)):
        if (rest := after(reply, opener)) is not None:
            reply = without_prefix(rest, content.close)
    return without_suffix(reply, content.turn_close) if content.turn_close.strip() else reply


def _with_text_before_calls(
    calls: Calls, content: Content, after_text: str, alone: str
) -> tuple[Calls, Content]:
    """Records what stands between content and a call after it.

    That is the difference between `after_text`, a call that follows content, and `alone`, the same call by
    itself.
    """
    opening, own = (text.partition(VALUES[0])[0] for text in (after_text, alone))
    separator = without_suffix(opening, own)
    if NAMES[0] in separator or IDS[0] in separator:
        return calls, evolve(content, before_calls=None)
    if separator.strip():
        return calls, evolve(content, before_calls=separator.strip("\n"))
    if separator.endswith(" ") and not "".join(calls.openers).startswith(" "):
        calls = evolve(calls, section_open=" " + calls.section_open)
    return calls, content
