"""Finds the named format whose calls a template writes, so that the template gets that format's quirks.

Loading every format would be slow, so they are first shortlisted by the fixed texts of their calls. Each one
on the list is then fitted to the template, and the first that passes the trials as well as the derived syntax
does is taken.
"""

from __future__ import annotations

import json
from collections.abc import Iterator
from functools import cache
from itertools import groupby, product
from pathlib import Path
from typing import NamedTuple

from attrs import evolve, frozen

from chat_formats.combinators.analysis import VARIES, spellings
from chat_formats.format import ChatFormat
from chat_formats.models import MODULES
from chat_formats.registry import built_in
from chat_formats.syntax import Calls, Reasoning, Syntax
from chat_formats.syntax.spelling import has_markup
from chat_formats.templates.derive.diff import last_unit, without_whitespace
from chat_formats.templates.derive.verification import (
    PLAIN_CALL,
    Trial,
    finds_calls,
    misreading,
    reader_of,
    rejection,
)

INDEX = Path(__file__).with_name("fixed_texts.json")
"""The `fixed_texts` of every built-in format. `pytest --snapshot-update` rewrites it."""


# Shortlisting formats by their fixed texts


class FixedTexts(NamedTuple):
    """The texts that never vary in one spelling of a call: all but the name, the id and the arguments."""

    texts: list[str]
    closers: list[str]
    """The markers at the end of the last text that close the call and the section."""


class Likeness(NamedTuple):
    """How well a format's fixed texts match a template's call. The greater tuple is the better match."""

    has_closers: bool
    """The call also ends as the format's does."""
    length: int
    """The length of the fixed texts, without their whitespace."""
    spacing: int
    """Their length with whitespace if the call has the same whitespace, and else zero."""
    is_usual: bool
    """This is the format's first spelling, and not one that it only allows for a related model."""
    fixed: FixedTexts


def fixed_texts(name: str) -> list[FixedTexts]:
    """The fixed texts of each spelling of a call in the built-in format of this name."""
    reply = built_in(name).outline
    closers_by_text = {}
    for header, calls in product(dict.fromkeys(("", reply.header.text)), reply.calls):
        for call in calls.spellings:
            closers = [end.text.strip() for end in (call.close, calls.close) if end]
            for text in spellings(call.parser):
                closers_by_text[header + calls.open.text + text + calls.close.text] = closers
    return [FixedTexts(text.split(VARIES), closers) for text, closers in closers_by_text.items()]


def _formats_like(call: str, opener: str) -> Iterator[tuple[str, Likeness]]:
    """The formats that have the call's opener, and whose texts stand in it, whitespace and closers aside."""
    for name, spelled in _index().items():
        likenesses = (_likeness(fixed, spelled[0], call, opener) for fixed in spelled)
        if found := [*filter(None, likenesses)]:
            yield name, max(found)


@cache
def _index() -> dict[str, list[FixedTexts]]:
    """The saved fixed texts. Those of a format that is not in the file yet are computed."""
    saved = json.loads(INDEX.read_bytes())
    return {
        name: [FixedTexts(*each) for each in saved[name]] if name in saved else fixed_texts(name)
        for name in MODULES
    }


def _likeness(fixed: FixedTexts, usual: FixedTexts, call: str, opener: str) -> Likeness | None:
    """Compares one spelling with the call. `usual` is the format's first. `None` means no match."""
    unspaced = without_whitespace(call)
    *texts, last = map(without_whitespace, fixed.texts)
    whole = "".join([*texts, last])
    unclosed = last.removesuffix(without_whitespace("".join(fixed.closers)))
    if opener not in whole or not all(text in unspaced for text in (*texts, unclosed)):
        return None
    is_spaced = all(text in call for text in VARIES.join(fixed.texts).strip().split(VARIES))
    is_usual = whole == without_whitespace("".join(usual.texts))
    return Likeness(last in unspaced, len(whole), len("".join(fixed.texts)) * is_spaced, is_usual, fixed)


# Trying the shortlisted formats


@frozen
class Evidence:
    """What was derived from the template, against which named formats are compared."""

    syntax: Syntax
    header: str
    stop: tuple[str, ...]
    trials: tuple[Trial, ...]

    def has_turns_of(self, named: ChatFormat) -> bool:
        """Whether the template has this format's turn header."""
        return self.header.strip() in map(str.strip, named.turn_headers)

    def may_be(self, named: ChatFormat) -> bool:
        """If the format marks its content and the template does not, they must at least share a header."""
        return (
            bool(self.syntax.content.open) or not named.outline.content.open.text or self.has_turns_of(named)
        )

    @property
    def plain(self) -> Trial:
        return next(trial for trial in self.trials if trial.about == PLAIN_CALL)

    @property
    def calls(self) -> list[Calls]:
        return [calls for calls in self.syntax.calls if isinstance(calls, Calls)]


class _Match(NamedTuple):
    named: ChatFormat
    likeness: Likeness

    @property
    def syntax(self) -> Syntax:
        assert isinstance(self.named.syntax, Syntax)  # Every built-in format has a description.
        return self.named.syntax


def recognize_format(evidence: Evidence) -> tuple[ChatFormat, Syntax, tuple[str, ...]] | None:
    """The format that fits best, with its syntax and stop strings as they suit this template."""
    if all(trial.about != PLAIN_CALL for trial in evidence.trials):
        return None
    for matches in _matches(evidence):
        for named, syntax in _candidates(matches, evidence):
            reader = _reader(named, syntax, evidence)
            if not misreading(reader, evidence.plain) and _is_no_worse(reader, evidence):
                return named, syntax, reader.stop
    return None


def _is_no_worse(reader: ChatFormat, evidence: Evidence) -> bool:
    """Whether this format reads and accepts every trial that the derived syntax does."""
    derived = reader_of(evidence.syntax, evidence.stop)
    if any(misreading(reader, trial) and not misreading(derived, trial) for trial in evidence.trials):
        return False
    read = [trial for trial in evidence.trials if not misreading(reader, trial)]
    return all(rejection(derived, trial) for trial in read if rejection(reader, trial))


def _reader(named: ChatFormat, syntax: Syntax, evidence: Evidence) -> ChatFormat:
    """The format that reads trials in this syntax.

    It has the template's stop strings, and the named format's if they share a header and no trial holds them.
    """
    known = named.stop if evidence.has_turns_of(named) else ()
    unwritten = (text for text in known if all(text not in trial.reply for trial in evidence.trials))
    return reader_of(syntax, (*evidence.stop, *unwritten))


def _matches(evidence: Evidence) -> Iterator[list[_Match]]:
    """Groups of formats whose calls are equally like the template's. The best group and format come first."""

    def rank(named: tuple[str, Likeness]) -> tuple[bool, int]:
        _, likeness = named
        return likeness.has_closers, likeness.length

    def fit(match: _Match) -> tuple[int, ...]:
        named, likeness = match
        return (
            evidence.has_turns_of(named) and likeness.is_usual,
            _reads_alike(match.syntax.reasoning, evidence.syntax.reasoning),
            evidence.has_turns_of(named),
            likeness.spacing,
            len({*named.stop} & {*evidence.stop}),
        )

    opener = "".join(calls.open + calls.call.prefix for calls in evidence.calls[:1])
    alike = [*_formats_like(evidence.plain.reply, without_whitespace(last_unit(opener)))]
    alike.sort(key=rank, reverse=True)
    for _, equals in groupby(alike, key=rank):
        matches = (_Match(built_in(name), likeness) for name, likeness in equals)
        yield sorted((match for match in matches if evidence.may_be(match.named)), key=fit, reverse=True)


def _candidates(matches: list[_Match], evidence: Evidence) -> Iterator[tuple[ChatFormat, Syntax]]:
    """The syntaxes to try, from the least changed to the most.

    First come the formats with their own reasoning and content, and then with the template's. Within each
    group, a format whose template seems to have been edited is also tried with the template's calls added.
    """
    derived = evidence.syntax
    fitted = [
        (match, _with_turns(match.syntax, derived))
        for match in matches
        if _suits_reasoning(derived, match.syntax)
    ]
    adapted = [(match, _with_texts(match.syntax, derived)) for match in matches]
    for some in (fitted, adapted):
        yield from ((named, syntax) for (named, likeness), syntax in some if likeness.has_closers)
        for match, syntax in some:
            if not _is_edited(match, evidence):
                continue
            if finds_calls(_reader(match.named, syntax, evidence), evidence.plain):
                yield match.named, _with_edited_calls(syntax, derived, match.likeness)


def _is_edited(match: _Match, evidence: Evidence) -> bool:
    """Whether the template seems an edited copy of the format's: it has its header and opens calls alike."""
    opening = without_whitespace(match.likeness.fixed.texts[0])
    opens_alike = any(
        opening.startswith(without_whitespace("".join(calls.openers))) for calls in evidence.calls
    )
    return opens_alike and evidence.has_turns_of(match.named)


def _suits_reasoning(derived: Syntax, named: Syntax) -> bool:
    """Whether the named format reads the template's reasoning, if the template has any.

    Where the model writes the turn's header itself, derivation has taken that for part of the opener, so it
    is moved to where the named format has it.
    """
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
    """The named syntax, widened by what the template writes at the start and the end of a turn."""
    content = evolve(
        named.content,
        turn_close=derived.content.turn_close,
        after_calls=derived.content.after_calls or named.content.after_calls,
        kept_empty=derived.content.kept_empty or named.content.kept_empty,
    )
    header, padding = derived.header or named.header, max(derived.padding, named.padding)
    return evolve(named, content=content, header=header, padding=padding)


def _with_texts(named: Syntax, derived: Syntax) -> Syntax:
    """The named format's calls, with the template's own reasoning and content."""
    content = evolve(derived.content, stray=named.content.stray)
    return evolve(
        derived, calls=named.calls, content=content, id_style=named.id_style, fenced_json=named.fenced_json
    )


def _with_edited_calls(named: Syntax, derived: Syntax, likeness: Likeness) -> Syntax:
    """Adds the template's calls. If they end in another way, the format's own are read but not written."""
    if likeness.has_closers:
        return evolve(named, calls=named.calls + derived.calls)
    read = [evolve(calls, parse_only=True) for calls in named.calls]
    content = evolve(named.content, stray=(*named.content.stray, *filter(has_markup, likeness.fixed.closers)))
    return evolve(named, calls=(*derived.calls, *read), content=content)
