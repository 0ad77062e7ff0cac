"""Writes the text of `TemplateFormat.describe`, which tells a person what was derived."""

import json
from collections.abc import Iterable, Iterator

from chat_formats.syntax import Calls, JsonCall
from chat_formats.syntax.descriptions import Piece
from chat_formats.templates.derive.derivation import Derivation
from chat_formats.templates.derive.verification import PLAIN_CALL

_SAMPLES = ("reasoning and a call", PLAIN_CALL, "reasoning and content", "content")
"""The trials that may be shown as the sample, best first."""


def describe(derivation: Derivation, paired: str | None) -> str:
    """`paired` names the format that the caller chose, beside which the derived syntax does not count."""
    lines = [f"{label + ':':<15}{text}" for label, text in _fields(derivation, paired) if text]
    replies = {trial.about: trial.reply for trial in derivation.trials}
    samples = [replies[about] for about in _SAMPLES if about in replies]
    return "\n".join([*lines, "sample:", *samples[:1]])


def _fields(derivation: Derivation, paired: str | None) -> Iterator[tuple[str, str]]:
    """The label and the text of each line."""
    yield "format", paired or derivation.recognized or "derived from the template"
    yield "turn header", _listed(derivation.headers)
    yield "stop", _listed(derivation.stop) or "none"
    yield from () if paired else _syntax_fields(derivation)
    yield from (("warning", warning) for warning in derivation.warnings)


def _syntax_fields(derivation: Derivation) -> Iterator[tuple[str, str]]:
    syntax = derivation.syntax
    reasoning, content = syntax.reasoning, syntax.content
    yield "reasoning", _around(reasoning.open, "REASONING", reasoning.close) if reasoning else "none"
    yield "content", _around(content.open, "CONTENT", content.close)
    yield from (each for calls in derivation.calls for each in _call_fields(calls))
    yield ("ids", syntax.id_style) if syntax.calls else ("calls", "none")


def _call_fields(calls: Calls) -> Iterator[tuple[str, str]]:
    call = calls.call
    several = f"CALL {calls.separator!r} CALL ..." if calls.separator else "CALL CALL ..."
    yield "calls", _around(calls.section_open, several if calls.parallel else "CALL", calls.section_close)
    if isinstance(call, JsonCall):
        members = ", ".join(f"{_in_json(key)}: {_in_json(value)}" for key, value in call.members)
        yield "call", _around(calls.open, f"{{{members}}}", calls.close)
    else:
        head, tail = _spaced([calls.open, *call.head]), _spaced([call.tail, *call.trailer, calls.close])
        yield "call", f"{head} ARGUMENTS {tail}".strip()
    if listed := call.arguments.arguments:
        value = _around(listed.before_value, "VALUE", listed.after_value + listed.separator)
        quote = call.arguments.quotes[0]
        yield "argument", f"{_spaced([listed.before_key])} KEY {value}".strip()
        yield "strings", "raw" if listed.raw else _around(quote.open, "TEXT", quote.close)
    else:
        yield "arguments", "one object"


def _in_json(piece: Piece) -> str:
    return json.dumps(piece, ensure_ascii=False) if isinstance(piece, str) else repr(piece)


def _listed(texts: Iterable[str]) -> str:
    return ", ".join(map(repr, texts))


def _spaced(pieces: Iterable[Piece]) -> str:
    return " ".join(repr(piece) for piece in pieces if piece)


def _around(opener: str, inside: str, closer: str) -> str:
    return f"{_spaced([opener])} {inside} {_spaced([closer])}".strip()
