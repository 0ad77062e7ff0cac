"""Derives the syntax of what follows reasoning: content, calls, and the text that joins them."""

from __future__ import annotations

from attrs import evolve

from chat_formats.syntax import PYTHON, Calls, Content, Syntax
from chat_formats.templates.arguments import Written
from chat_formats.templates.calls import find_calls
from chat_formats.templates.indentation import with_and_without_indentation
from chat_formats.templates.inputs import id_style, prints_python
from chat_formats.templates.probes import CALL, CALLS, IDS, NAMES, OTHER_CALL, SAYS, TEXT, VALUES, Call, Probe
from chat_formats.templates.replies import Replies
from chat_formats.templates.texts import after, common_suffix, squeezed, without_prefix, without_suffix


def find_syntax(replies: Replies) -> Syntax:
    """It has no calls if the template writes none, or none that can be described."""
    one_call = replies.attempt(CALLS)
    content = _content(replies.of(SAYS), one_call)
    syntax = Syntax((), replies.reasoning, content)
    if VALUES[0] not in one_call:
        return syntax
    opener, has_text, rest = replies.attempt(Probe(content=TEXT, calls=(CALL,))).partition(TEXT)
    as_reasoning = replies.reasoning and squeezed(opener) == squeezed(replies.reasoning.open)
    before_calls = bool(has_text) and VALUES[0] in rest and not as_reasoning
    if before_calls and squeezed(opener) != squeezed(content.open):
        content = evolve(content, aside=opener.lstrip("\n") if opener.strip() else "")

    def written(*calls: Call) -> str:
        return _only_calls(replies.attempt(Probe(calls=calls)), content)

    syntax = evolve(syntax, id_style=id_style(replies.prober))
    if (found := find_calls(written)) is None:
        return syntax
    calls, style = found
    if prints_python(replies.prober):
        calls = _with_python(calls)
    if before_calls:
        calls, content = _joined(calls, content, without_prefix(rest, content.close), written(CALL))
        content = evolve(content, kept_empty=bool(opener.strip()) and after(one_call, opener) is not None)
    else:
        content = evolve(content, before_calls=None if content.open else "", after_calls=VALUES[0] in opener)
    spellings = with_and_without_indentation(_with_longer_close(calls, written))
    return evolve(syntax, calls=spellings, content=content, id_style=style or syntax.id_style)


def _with_python(calls: Calls) -> Calls:
    dialect = calls.call.arguments
    if dialect.arguments:
        return calls
    return evolve(calls, call=evolve(calls.call, arguments=PYTHON))


def _with_longer_close(calls: Calls, written: Written) -> tuple[Calls, ...]:
    """Some templates close the section only if it has several calls."""
    one, two = (written(*some).rpartition(VALUES[1])[2] for some in ([CALL], [CALL, OTHER_CALL]))
    extra = two.removeprefix(one)
    if not calls.parallel or extra == two or not extra.strip():
        return (calls,)
    return evolve(calls, section_close=calls.section_close + extra), calls


def _content(reply: str, one_call: str) -> Content:
    opener, _, closer = reply.partition(TEXT)
    if not opener.strip():
        return Content(indent=opener.rpartition("\n")[2], turn_close=closer)
    own = closer.removesuffix(common_suffix(closer, one_call)) if VALUES[0] in one_call else closer
    own = own.rstrip()
    return Content(opener.lstrip("\n"), own, turn_close=closer.removeprefix(own))


def _only_calls(reply: str, content: Content) -> str:
    """Without the markers of the content that is not there, and those that end any reply."""
    for opener in filter(None, (content.open, content.aside)):
        if (rest := after(reply, opener)) is not None:
            reply = without_prefix(rest, content.close)
    return without_suffix(reply, content.turn_close) if content.turn_close.strip() else reply


def _joined(calls: Calls, content: Content, after_text: str, alone: str) -> tuple[Calls, Content]:
    """`after_text` is a call that follows content, and `alone` the same call by itself."""
    opening, own = (text.partition(VALUES[0])[0] for text in (after_text, alone))
    joint = without_suffix(opening, own)
    if NAMES[0] in joint or IDS[0] in joint:
        return calls, evolve(content, before_calls=None)
    if joint.strip():
        return calls, evolve(content, before_calls=joint.strip("\n"))
    if joint.endswith(" ") and not "".join(calls.openers).startswith(" "):
        calls = evolve(calls, section_open=" " + calls.section_open)
    return calls, content
