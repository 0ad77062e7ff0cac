"""Finds the named format whose calls a template writes, so that it gets that format's quirks."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

from attrs import evolve, frozen

from chat_formats.format import ChatFormat
from chat_formats.registry import built_in
from chat_formats.syntax import Calls, Reasoning, Syntax
from chat_formats.syntax.spelling import has_tag
from chat_formats.templates.likeness import Likeness, formats_like
from chat_formats.templates.texts import last_unit, squeezed
from chat_formats.templates.trials import PLAIN_CALL, Trial
from chat_formats.templates.verification import finds_calls, misreading, rejection


@frozen
class Evidence:
    """What was read off a template."""

    syntax: Syntax
    header: str
    stop: tuple[str, ...]
    trials: tuple[Trial, ...]

    def has_turns_of(self, named: ChatFormat) -> bool:
        return self.header.strip() in map(str.strip, named.turn_headers)

    def may_be(self, named: ChatFormat) -> bool:
        """Alike calls are not enough where the format marks its content and the template does not."""
        return bool(self.syntax.content.open) or not named._described.content.open or self.has_turns_of(named)

    @property
    def plain(self) -> Trial:
        return next(trial for trial in self.trials if trial.about == PLAIN_CALL)

    @property
    def calls(self) -> list[Calls]:
        return [calls for calls in self.syntax.calls if isinstance(calls, Calls)]


class _Match(NamedTuple):
    named: ChatFormat
    likeness: Likeness


def recognise(evidence: Evidence) -> tuple[ChatFormat, Syntax, list[str]] | None:
    """The format that fits best, with its syntax and stop strings as they suit this template."""
    if all(trial.about != PLAIN_CALL for trial in evidence.trials):
        return None
    for matches in _matches(evidence):
        for named, syntax in _candidates(matches, evidence):
            if not misreading(syntax, evidence.plain) and _is_no_worse(syntax, evidence):
                return named, syntax, _stop(named, evidence)
    return None


def _is_no_worse(syntax: Syntax, evidence: Evidence) -> bool:
    """Whether it reads and accepts all that the derived syntax does."""
    derived = evidence.syntax
    if any(misreading(syntax, trial) and not misreading(derived, trial) for trial in evidence.trials):
        return False
    read = [trial for trial in evidence.trials if not misreading(syntax, trial)]
    return all(rejection(derived, trial) for trial in read if rejection(syntax, trial))


def _stop(named: ChatFormat, evidence: Evidence) -> list[str]:
    known = named.stop if evidence.has_turns_of(named) else ()
    return [*evidence.stop, *(text for text in known if all(text not in t.reply for t in evidence.trials))]


def _matches(evidence: Evidence) -> Iterator[list[_Match]]:
    """Groups of formats whose calls are equally like the template's. The best group and format come first."""

    def fit(match: _Match) -> tuple[int, ...]:
        named, likeness = match
        return (
            evidence.has_turns_of(named) and likeness.is_usual,
            _reads_alike(named._described.reasoning, evidence.syntax.reasoning),
            evidence.has_turns_of(named),
            likeness.spacing,
            len({*named.stop} & {*evidence.stop}),
        )

    opener = "".join(calls.open + calls.call.prefix for calls in evidence.calls[:1])
    alike = [*formats_like(evidence.plain.reply, squeezed(last_unit(opener)))]
    alike.sort(key=lambda pair: pair[1][:2], reverse=True)
    for _, equals in groupby(alike, key=lambda pair: pair[1][:2]):
        matches = (_Match(built_in(name), likeness) for name, likeness in equals)
        yield sorted((match for match in matches if evidence.may_be(match.named)), key=fit, reverse=True)


def _candidates(matches: list[_Match], evidence: Evidence) -> Iterator[tuple[ChatFormat, Syntax]]:
    """Formats as they are, and with the template's own reasoning and content. Then also with its calls."""
    derived = evidence.syntax
    fitted = [
        (match, _with_turns(match.named._described, derived))
        for match in matches
        if _suits_reasoning(derived, match.named._described)
    ]
    adapted = [(match, _with_texts(match.named._described, derived)) for match in matches]
    for some in (fitted, adapted):
        yield from ((named, syntax) for (named, likeness), syntax in some if likeness.has_closers)
        for match, syntax in some:
            if _is_edited(match, evidence) and finds_calls(syntax, evidence.plain):
                yield match.named, _with_edited_calls(syntax, derived, match.likeness)


def _is_edited(match: _Match, evidence: Evidence) -> bool:
    """Texts may be alike by chance. An edit also has the format's turns, and opens its calls alike."""
    opening = squeezed(match.likeness.fixed.texts[0])
    opens_alike = any(opening.startswith(squeezed("".join(calls.openers))) for calls in evidence.calls)
    return opens_alike and evidence.has_turns_of(match.named)


def _suits_reasoning(derived: Syntax, named: Syntax) -> bool:
    """A header that the model writes is derived as part of the opener."""
    if (reasoning := derived.reasoning) and named.header and reasoning.open.startswith(named.header):
        reasoning = evolve(
            reasoning, open=reasoning.open.removeprefix(named.header), close=reasoning.close + named.header
        )
    return not reasoning or _reads_alike(named.reasoning, reasoning)


def _reads_alike(named: Reasoning | None, derived: Reasoning | None) -> bool:
    if named is None or derived is None:
        return named is derived
    has_markers = (named.open.strip(), named.close.strip()) == (derived.open.strip(), derived.close.strip())
    return has_markers and (named.lone_close or not derived.lone_close)


def _with_turns(named: Syntax, derived: Syntax) -> Syntax:
    content = evolve(
        named.content,
        turn_close=derived.content.turn_close,
        after_calls=derived.content.after_calls or named.content.after_calls,
        kept_empty=derived.content.kept_empty or named.content.kept_empty,
    )
    header, padding = derived.header or named.header, max(derived.padding, named.padding)
    return evolve(named, content=content, header=header, padding=padding)


def _with_texts(named: Syntax, derived: Syntax) -> Syntax:
    content = evolve(derived.content, stray=named.content.stray)
    return evolve(
        derived, calls=named.calls, content=content, id_style=named.id_style, fenced_json=named.fenced_json
    )


def _with_edited_calls(named: Syntax, derived: Syntax, likeness: Likeness) -> Syntax:
    """Where the template ends calls in another way, the format's closers are read but not written."""
    if likeness.has_closers:
        return evolve(named, calls=named.calls + derived.calls)
    read = [evolve(calls, parse_only=True) for calls in named.calls]
    content = evolve(named.content, stray=(*named.content.stray, *filter(has_tag, likeness.fixed.closers)))
    return evolve(named, calls=(*derived.calls, *read), content=content)
