"""Compares renderings by whole tags and words, so that a difference never cuts through a marker."""

import re

_TAG = r"<<[^<>\n]+>>|<[^<>\n]+>|\[\|?/?[A-Za-z][\w |:]*\]|◁[^▷\s]+▷"
_LABELLED = rf"(?:{_TAG})\w+<(?=/|[^<>]*(?:sep|end|middle|message|content))[^<>\s]+>"
_UNIT = re.compile(rf"{_LABELLED}|{_TAG}|\w+|.", re.DOTALL)
_OPPOSITES = (("/", ""), ("end", "begin"), ("end", "start"), ("close", "open"), ("suffix", "prefix"))


def units(text: str) -> list[str]:
    """Tags, words and single characters. A label between two tags, as in `<open>text<sep>`, is one tag."""
    return _UNIT.findall(text)


def words(text: str) -> list[str]:
    """Tags, and whatever else whitespace and tags set apart."""
    return [word for word in re.split(rf"({_TAG})|\s+", text) if word]


def tags(text: str) -> list[str]:
    return re.findall(_TAG, text)


def is_tag(unit: str) -> bool:
    return re.match(_TAG, unit) is not None


def first_unit(text: str) -> str:
    return "".join(units(text.lstrip())[:1])


def last_unit(text: str) -> str:
    return "".join(units(text.rstrip())[-1:])


def names_reasoning(unit: str) -> bool:
    return re.search("think|thought|reason|analysis", unit, re.IGNORECASE) is not None


def closes(tag: str, text: str) -> bool:
    """Whether, by its spelling, the tag closes one that the text opens."""
    tag = tag.lower()
    openers = [tag.replace(*pair) for pair in _OPPOSITES] + [re.sub(r"^<([^|]+)\|>$", r"<|\1>", tag)]
    stems = [re.escape(opener.rstrip(">")) for opener in openers if opener != tag]
    return any(
        re.search(rf"{stem}(?![\w:])" if stem[-1:].isalnum() else stem, text.lower()) for stem in stems
    )


def common_prefix(first: str, second: str) -> str:
    return "".join(_shared(units(first), units(second)))


def common_suffix(first: str, second: str) -> str:
    return "".join(reversed(_shared(units(first)[::-1], units(second)[::-1])))


def _shared(first: list[str], second: list[str]) -> list[str]:
    differences = (place for place, (a, b) in enumerate(zip(first, second, strict=False)) if a != b)
    return first[: next(differences, len(second))]


def squeezed(text: str) -> str:
    return "".join(text.split())


def after(text: str, prefix: str) -> str | None:
    """What follows the prefix, if the text begins with it, whitespace aside."""
    if text.startswith(prefix):
        return text[len(prefix) :]
    if not squeezed(text).startswith(squeezed(prefix)):
        return None
    ends = [0, *(place + 1 for place, char in enumerate(text) if not char.isspace())]
    rest = text[ends[len(squeezed(prefix))] :]
    return rest.removeprefix(common_prefix(rest, prefix[len(prefix.rstrip()) :]))


def without_prefix(text: str, prefix: str) -> str:
    rest = after(text, prefix)
    return text if rest is None else rest


def without_suffix(text: str, suffix: str) -> str:
    return without_prefix(text[::-1], suffix[::-1])[::-1]
