"""Reads off how arguments are written, where they are not one JSON object."""

from __future__ import annotations

import re
from collections.abc import Callable

from attrs import astuple, evolve, frozen

from chat_formats.syntax import JSON, PYTHON, Arguments, Dialect, NamedCall, Quote
from chat_formats.syntax.descriptions import Wrapping
from chat_formats.syntax.spelling import has_tag
from chat_formats.templates.probes import KEYS, NAMES, VALUES, Call
from chat_formats.templates.texts import common_prefix, common_suffix
from peg.dialect import KEY, NOT_IN_BARE_KEY

Written = Callable[..., str]
"""Gives the text of some calls. It is empty where the template raises."""

_NUMBER = 4711
_AWKWARD = f"{VALUES[0]} <&\n{VALUES[0]}"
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
class Around:
    """The texts from a key to its value, and from there to the next key."""

    before: str
    after: str


def find_arguments(one: str, written: Written) -> tuple[NamedCall, int, int] | None:
    """A call that has only its arguments filled in, and their span in `one`."""
    strings = _around(one, VALUES[0])
    if strings is None or VALUES[1] not in one:
        return None
    numbers = _with_value(written, *_SAMPLES["integer"]) or strings
    quote, quoted = _quote(strings, numbers)
    before_value, onward = strings.before, strings.after
    ending = one.partition(VALUES[1])[2].replace(KEYS[1], KEY)
    if quote:
        before_value = before_value.removesuffix(quote.open)
        onward, ending = onward.removeprefix(quote.close), ending.removeprefix(quote.close)
    head = one.partition(KEYS[0])[0]
    before_key = common_suffix(head.rpartition(NAMES[0])[2], onward).lstrip()
    after_value = common_prefix(onward.removesuffix(before_key), ending)
    if KEY in ending.removeprefix(after_value):
        return None
    style = Arguments(
        before_key,
        before_value,
        after_value,
        separator=onward.removesuffix(before_key).removeprefix(after_value),
        not_in_key=_not_in_key(before_key, before_value),
        raw=quote is None,
        quoted=quoted,
    )
    call = NamedCall((), evolve(_dialect(written, quote), arguments=style))
    end = len(one) - len(ending.removeprefix(after_value).replace(KEY, KEYS[1]))
    if style.raw and not after_value:
        # Nothing ends a raw value here, so the model is left free to quote it as Python does.
        style = evolve(style, raw=False)
        call = NamedCall((), evolve(PYTHON, arguments=style), bare_strings=True)
    return _wrapped(call, style, written) if style.raw else call, len(head) - len(before_key), end


def _around(text: str, value: str) -> Around | None:
    """`value` is a pattern. Its last match counts, since a type's name may spell a value."""
    found = re.search(rf"{KEYS[0]}(.*){value}(.*?){KEYS[1]}", text.partition(VALUES[1])[0], re.DOTALL)
    return Around(found[1], found[2].replace(KEYS[0], KEY)) if found else None


def _first_is(written: Written, value: object) -> str:
    return written(Call(NAMES[0], {KEYS[0]: value, KEYS[1]: VALUES[1]}))


def _with_value(written: Written, value: object, pattern: str) -> Around | None:
    return _around(_first_is(written, value), pattern)


def _quote(strings: Around, numbers: Around) -> tuple[Quote | None, bool]:
    """What stands around strings, and whether it stands around other values too."""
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
    around = before_key[-1:] + before_value.strip()[:1]
    if has_tag(before_key) or before_key.endswith("<"):
        return "".join(dict.fromkeys("<>" + around.strip() + "/" * before_key.endswith("<")))
    return "".join(dict.fromkeys(NOT_IN_BARE_KEY + around.strip() + ("" if ":" in around else "=() ")))


def _dialect(written: Written, quote: Quote | None) -> Dialect:
    nested = _first_is(written, {"zq": [VALUES[0]]}) + _first_is(written, [VALUES[0]])
    constants = _first_is(written, True) + _first_is(written, None) + _first_is(written, [True])
    dialect = PYTHON if "True" in constants or "None" in constants else JSON
    quotes = PYTHON.quotes if f"'{VALUES[0]}'" in nested else JSON.quotes
    if quote and quote.escapes == "none":
        quotes = (quote, *quotes) if re.search(f"""['"]{VALUES[0]}""", nested) else (quote,)
    elif quote:
        escapes_all = "\\n" in _first_is(written, _AWKWARD) and quote.open == '"'
        others = [other for other in PYTHON.quotes if other.open != quote.open]
        quotes = (JSON.quotes[0] if escapes_all else quote, *others)
    return evolve(dialect, quotes=quotes, bare_keys=re.search(r"\{\s*zq\s*:", nested) is not None)


def _wrapped(call: NamedCall, style: Arguments, written: Written) -> NamedCall:
    """Raw values may be wrapped by their type, their key or the characters in them."""
    wrappings = _wrappings(style, written)
    others = [wrapping for wrapping in wrappings if "string" not in wrapping.kinds]
    closed_alike = all(wrapping.after == style.after_value for wrapping in wrappings)
    if KEY in style.after_value or not closed_alike or len(wrappings) > 1 + bool(others):
        call = evolve(call, wrappings=wrappings)
    if others:
        style = evolve(style, before_string=style.before_value, before_value=others[0].before)
    style = evolve(style, after_value=style.after_value.replace(KEY, "value"))
    return evolve(call, arguments=evolve(call.arguments, arguments=style))


def _wrappings(style: Arguments, written: Written) -> tuple[Wrapping, ...]:
    """A type that the template does not write in a known way is taken to be wrapped as the one before."""
    onward = style.separator + style.before_key
    texts = (style.before_value, style.after_value)
    kinds = {texts: ["string"]}
    for kind, sample in _SAMPLES.items():
        around = _with_value(written, *sample)
        if around and around.after.endswith(onward) and around.after != onward:
            texts = (around.before, around.after.removesuffix(onward))
        kinds.setdefault(texts, []).append(kind)
    if (awkward := _with_value(written, _AWKWARD, re.escape(_AWKWARD))) and awkward.after != onward:
        kinds.setdefault((awkward.before, awkward.after.removesuffix(onward)), ["string"])
    return tuple(Wrapping(tuple(its), *texts) for texts, its in kinds.items())
