"""Finds the named format whose calls a template writes, so that it gets that format's quirks."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from attrs import evolve

from chat_formats.combinators import Calls
from chat_formats.combinators.markers import VARIES, spellings
from chat_formats.format import ChatFormat
from chat_formats.models import MODULES
from chat_formats.registry import get
from chat_formats.syntax import Reasoning, Syntax
from chat_formats.syntax.reply import outline
from chat_formats.templates.texts import squeezed
from chat_formats.templates.verification import PLAIN_CALL, Trial, misreading, trial_parser


def recognise(derived: Syntax, trials: Sequence[Trial]) -> tuple[ChatFormat, Syntax] | None:
    """The format, and its syntax as it fits this template. That reads all that the derived one does."""
    plain = next((trial for trial in trials if trial.about == PLAIN_CALL), None)
    if plain is None:
        return None
    for named, syntax in _candidates(derived, plain):
        read = [trial for trial in trials if not misreading(syntax, trial)]
        missed = [trial for trial in trials if trial not in read]
        if plain in read and all(misreading(derived, trial) for trial in missed):
            refused = _refused(syntax, read)
            if plain not in refused and _refused(derived, refused) == refused:
                return named, syntax
    return None


def _refused(syntax: Syntax, trials: Sequence[Trial]) -> list[Trial]:
    return [trial for trial in trials if not trial_parser(syntax).grammar().accepts(trial.reply)]


def _candidates(derived: Syntax, plain: Trial) -> Iterator[tuple[ChatFormat, Syntax]]:
    """Formats as they are, and then with the template's own reasoning and content."""
    likely = [
        (named, named.syntax)
        for named in map(get, MODULES)
        if isinstance(named.syntax, Syntax)
        and any(_shows(calls, plain) for calls in outline(named.syntax).calls)
    ]
    own = derived.content
    likely.sort(key=lambda pair: _markers(pair[1].reasoning) != _markers(derived.reasoning))
    for named, syntax in likely:
        if derived.reasoning is None or _markers(syntax.reasoning) == _markers(derived.reasoning):
            after_calls = own.after_calls or syntax.content.after_calls
            content = evolve(syntax.content, turn_close=own.turn_close, after_calls=after_calls)
            yield named, evolve(syntax, content=content)
    for named, syntax in likely:
        quirks = evolve(
            derived, content=evolve(own, stray=syntax.content.stray), fenced_json=syntax.fenced_json
        )
        yield named, evolve(quirks, calls=syntax.calls, id_style=syntax.id_style)


def _markers(reasoning: Reasoning | None) -> tuple[object, ...]:
    return (reasoning.open.strip(), reasoning.close.strip(), reasoning.lone_close) if reasoning else ()


def _shows(calls: Calls, plain: Trial) -> bool:
    """Whether the reply holds all the fixed texts of these calls. It spares building most parsers."""
    reply = squeezed(plain.reply)
    written = [
        squeezed(calls.open.text + text + calls.close.text).split(VARIES)
        for call in calls.spellings
        for text in spellings(call.parser)
    ]
    return any(reply.startswith(texts[0]) and all(text in reply for text in texts) for texts in written)
