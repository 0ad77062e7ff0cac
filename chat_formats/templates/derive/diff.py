"""Compares renderings by whole tags and words, so that a difference never cuts through a marker.

By characters, `<tool_call>` and `<tool_result>` share the prefix `<tool_`. By *units*, which are whole tags,
words and other single characters, they share nothing.
"""

import re

_TAG = r"<<[^<>\n]+>>|<[^<>\n]+>|\[\|?/?[A-Za-z][\w |:]*\]|◁[^▷\s]+▷"
_LABELLED = rf"(?:{_TAG})\w+<(?=/|[^<>]*(?:sep|end|middle|message|content))[^<>\s]+>"
"""Two tags with a label between them that act as one marker, such as `<|open|>tools<|sep|>`."""
_UNIT = re.compile(rf"{_LABELLED}|{_TAG}|\w+|.", re.DOTALL)
_OPPOSITES = (("/", ""), ("end", "begin"), ("end", "start"), ("close", "open"), ("suffix", "prefix"))


def units(text: str) -> list[str]:
    """Splits text into tags, words and single characters, which add up to the text again."""
    return _UNIT.findall(text)


def words(text: str) -> list[str]:
    """Splits text at whitespace and around tags, and drops the whitespace."""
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
    """Whether the tag looks like the closer of one in the text, as `<a_end>` does for `<a_start>`."""
    tag = tag.lower()
    openers = [tag.replace(*pair) for pair in _OPPOSITES] + [re.sub(r"^<([^|]+)\|>$", r"<|\1>", tag)]
    stems = [re.escape(opener.rstrip(">")) for opener in openers if opener != tag]
    return any(
        re.search(rf"{stem}(?![\w:])" if stem[-1:].isalnum() else stem, text.lower()) for stem in stems
    )


def common_prefix(first: str, second: str) -> str:
    """The whole units with which both texts begin."""
    return "".join(_shared(units(first), units(second)))


def common_suffix(first: str, second: str) -> str:
    """The whole units with which both texts end."""
    return "".join(reversed(_shared(units(first)[::-1], units(second)[::-1])))


def _shared(first: list[str], second: list[str]) -> list[str]:
    differences = (place for place, (a, b) in enumerate(zip(first, second, strict=False)) if a != b)
    return first[: next(differences, len(second))]


def without_whitespace(text: str) -> str:
    return "".join(text.split())


def after(text: str, prefix: str) -> str | None:
    """What follows the prefix, or `None` if the text does not begin with it. Whitespace may differ."""
    if text.startswith(prefix):
        return text[len(prefix) :]
    if not without_whitespace(text).startswith(without_whitespace(prefix)):
        return None
    ends = [0, *(place + 1 for place, char in enumerate(text) if not char.isspace())]
    rest = text[ends[len(without_whitespace(prefix))] :]
    trailing_space = prefix[len(prefix.rstrip()) :]
    return rest.removeprefix(common_prefix(rest, trailing_space))


def without_prefix(text: str, prefix: str) -> str:
    """Like `str.removeprefix`, but whitespace may differ."""
    rest = after(text, prefix)
    return text if rest is None else rest


def without_suffix(text: str, suffix: str) -> str:
    """Like `str.removesuffix`, but whitespace may differ."""
    return without_prefix(text[::-1], suffix[::-1])[::-1]
