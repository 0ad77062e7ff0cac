"""Reads off how arguments are written, where they are not one JSON object.

The probe's call has two arguments, so its rendering shows every text around a key and a value:

    <arg key="zqkeya">Zqvaluea</arg>, <arg key="zqkeyb">Zqvalueb</arg>

Here `before_key` is `<arg key="`, `before_value` is `">`, `after_value` is `</arg>`, and the separator is the
comma. Rendering the first value as a number, a list and so on then shows how each type is quoted or wrapped.
"""

from __future__ import annotations

import re
from collections.abc import Callable

from attrs import astuple, evolve, frozen

from chat_formats.syntax import JSON, PYTHON, Arguments, Dialect, NamedCall, Quote
from chat_formats.syntax.descriptions import Wrapping
from chat_formats.syntax.spelling import has_markup
from chat_formats.templates.derive.diff import common_prefix, common_suffix
from chat_formats.templates.derive.probes import KEYS, NAMES, VALUES, ProbeCall
from peg.dialect import KEY, NOT_IN_BARE_KEY

WriteCalls = Callable[..., str]
"""Renders the `ProbeCall`s that it is given, and returns their text, or nothing if the template raises."""

_NUMBER = 4711
_AWKWARD = f"{VALUES[0]} <&\n{VALUES[0]}"
"""A string with characters that a template may escape, or wrap in CDATA."""
_SAMPLES: dict[str, tuple[object, str]] = {
    "integer": (_NUMBER, "4711"),
    "number": (_NUMBER + 0.5, r"4711\.5"),
    "boolean": (True, "[Tt]rue"),
    "null": (None, "(?:null|None)"),
    "array": ([_NUMBER], r"\[\s*4711\s*\]"),
    "object": ({"zq": _NUMBER}, r"\{[^{}]*4711\s*\}"),
}
"""A value of each type, and a pattern for its text."""


@frozen
class ValueMarkers:
    """The text from a key to its value, and the text from that value to the next key."""

    before: str
    after: str


def find_arguments(one: str, write_calls: WriteCalls) -> tuple[NamedCall, int, int] | None:
    """A `NamedCall` with only the syntax of arguments set, and their start and end in the call `one`."""
    strings = _markers_around(one, VALUES[0])
    if strings is None or VALUES[1] not in one:
        return None
    numbers = _markers_for(write_calls, *_SAMPLES["integer"]) or strings
    quote, quoted = _quote(strings, numbers)
    before_value, to_next_key = strings.before, strings.after
    ending = one.partition(VALUES[1])[2].replace(KEYS[1], KEY)
    if quote:
        before_value = before_value.removesuffix(quote.open)
        to_next_key, ending = to_next_key.removeprefix(quote.close), ending.removeprefix(quote.close)
    head = one.partition(KEYS[0])[0]
    before_key = common_suffix(head.rpartition(NAMES[0])[2], to_next_key).lstrip()
    after_value = common_prefix(to_next_key.removesuffix(before_key), ending)
    if KEY in ending.removeprefix(after_value):
        return None
    style = Arguments(
        before_key,
        before_value,
        after_value,
        separator=to_next_key.removesuffix(before_key).removeprefix(after_value),
        not_in_key=_not_in_key(before_key, before_value),
        raw=quote is None,
        quoted=quoted,
    )
    call = NamedCall((), evolve(_dialect(write_calls, quote), arguments=style))
    end = len(one) - len(ending.removeprefix(after_value).replace(KEY, KEYS[1]))
    if style.raw and not after_value:
        # Nothing ends a raw value here, so the model is left free to quote it as Python does.
        style = evolve(style, raw=False)
        call = NamedCall((), evolve(PYTHON, arguments=style), bare_strings=True)
    if style.raw:
        call = _wrapped(call, style, write_calls)
    return call, len(head) - len(before_key), end


def _markers_around(text: str, value: str) -> ValueMarkers | None:
    """The texts around the last match of the pattern `value`. An earlier one may be a type's name."""
    found = re.search(rf"{KEYS[0]}(.*){value}(.*?){KEYS[1]}", text.partition(VALUES[1])[0], re.DOTALL)
    return ValueMarkers(found[1], found[2].replace(KEYS[0], KEY)) if found else None


def _with_first_value(write_calls: WriteCalls, value: object) -> str:
    """Renders the probe's call with this as the value of its first argument."""
    return write_calls(ProbeCall(NAMES[0], {KEYS[0]: value, KEYS[1]: VALUES[1]}))


def _markers_for(write_calls: WriteCalls, value: object, pattern: str) -> ValueMarkers | None:
    return _markers_around(_with_first_value(write_calls, value), pattern)


def _quote(strings: ValueMarkers, numbers: ValueMarkers) -> tuple[Quote | None, bool]:
    """The quotes around strings, if there are any, and whether they stand around other values too."""
    opener = strings.before.removeprefix(numbers.before)
    closer = strings.after.removesuffix(numbers.after)
    if strings == numbers:
        opener, closer = strings.before[-1:], strings.after[:1]
        if opener != closer or opener not in "'\"" or opener == strings.before:
            return None, False
    elif (numbers.before + opener, closer + numbers.after) != astuple(strings) or not opener or not closer:
        return None, False
    return Quote(opener, closer, "python" if opener in "'\"" else "none"), strings == numbers


def _not_in_key(before_key: str, before_value: str) -> str:
    """The characters that a key cannot hold, because they would be taken for the markers around it."""
    around = before_key[-1:] + before_value.strip()[:1]
    if has_markup(before_key) or before_key.endswith("<"):
        return "".join(dict.fromkeys("<>" + around.strip() + "/" * before_key.endswith("<")))
    return "".join(dict.fromkeys(NOT_IN_BARE_KEY + around.strip() + ("" if ":" in around else "=() ")))


def _dialect(write_calls: WriteCalls, quote: Quote | None) -> Dialect:
    """Finds how constants, and strings and keys inside nested values, are spelled."""
    nested = _with_first_value(write_calls, {"zq": [VALUES[0]]}) + _with_first_value(write_calls, [VALUES[0]])
    constants = (
        _with_first_value(write_calls, True)
        + _with_first_value(write_calls, None)
        + _with_first_value(write_calls, [True])
    )
    dialect = PYTHON if "True" in constants or "None" in constants else JSON
    quotes = PYTHON.quotes if f"'{VALUES[0]}'" in nested else JSON.quotes
    if quote and quote.escapes == "none":
        quotes = (quote, *quotes) if re.search(f"""['"]{VALUES[0]}""", nested) else (quote,)
    elif quote:
        escapes_all = "\\n" in _with_first_value(write_calls, _AWKWARD) and quote.open == '"'
        others = [other for other in PYTHON.quotes if other.open != quote.open]
        quotes = (JSON.quotes[0] if escapes_all else quote, *others)
    return evolve(dialect, quotes=quotes, bare_keys=re.search(r"\{\s*zq\s*:", nested) is not None)


def _wrapped(call: NamedCall, style: Arguments, write_calls: WriteCalls) -> NamedCall:
    """Records the wrappings of raw values, where those depend on the type, the key or the characters."""
    wrappings = _wrappings(style, write_calls)
    others = [wrapping for wrapping in wrappings if "string" not in wrapping.kinds]
    closed_alike = all(wrapping.after == style.after_value for wrapping in wrappings)
    if KEY in style.after_value or not closed_alike or len(wrappings) > 1 + bool(others):
        call = evolve(call, wrappings=wrappings)
    if others:
        style = evolve(style, before_string=style.before_value, before_value=others[0].before)
    style = evolve(style, after_value=style.after_value.replace(KEY, "value"))
    return evolve(call, arguments=evolve(call.arguments, arguments=style))


def _wrappings(style: Arguments, write_calls: WriteCalls) -> tuple[Wrapping, ...]:
    """Groups the types by the texts around their values. A type that is not found joins the one before."""
    to_next_key = style.separator + style.before_key
    texts = (style.before_value, style.after_value)
    kinds = {texts: ["string"]}
    for kind, sample in _SAMPLES.items():
        around = _markers_for(write_calls, *sample)
        if around and around.after.endswith(to_next_key) and around.after != to_next_key:
            texts = (around.before, around.after.removesuffix(to_next_key))
        kinds.setdefault(texts, []).append(kind)
    if (awkward := _markers_for(write_calls, _AWKWARD, re.escape(_AWKWARD))) and awkward.after != to_next_key:
        kinds.setdefault((awkward.before, awkward.after.removesuffix(to_next_key)), ["string"])
    return tuple(Wrapping(tuple(its), *texts) for texts, its in kinds.items())
