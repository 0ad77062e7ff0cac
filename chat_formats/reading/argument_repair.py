"""The repairs that bring a call's whole arguments nearer to the tool's schema.

They work on JSON text, whichever syntax the model wrote, and leave the spelling of all else as it is.

    repair                          from                        to
    join objects in a row           {"a": 1}{"b": 2}            {"a": 1, "b": 2}
    unwrap the arguments            {"arguments": {"a": 1}}     {"a": 1}
    convert a value's type          {"a": "1"}                  {"a": 1}

While a call streams, `hold_back` must stop at every place where one of these could apply. They run only
if `ValueType.fits` says no, so that must notice each fault that they repair.
"""

from __future__ import annotations

import json
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from chat_formats.notes import SENTENCES, NoteKind
from chat_formats.reading.inspection import faults_of, path_of_member, repeated, shown
from chat_formats.reading.json_text import KEY, SEPARATOR, decoder, end_of
from chat_formats.reading.literals import spelled_value
from peg.schema.typing.value_types import ValueType

_WRAPPER_KEYS = {"arguments", "parameters", "args", "params", "input", "kwargs", "properties"}
"""Keys that may hold the real arguments inside the arguments. The parser repairs those beside a name."""


class _Member(NamedTuple):
    opening: str
    """The text before the value: any comma, the key as it was written, and the colon."""
    key: str
    value: str


class ArgumentRepair:
    """Repairs the arguments of one call to the tool `name`, and reports each change to `note`."""

    def __init__(self, name: str, expected: ValueType, note: Callable[[NoteKind, str], None]) -> None:
        self._name = name
        self._expected = expected
        self._note = note

    def repaired(self, text: str) -> str:
        """`text` is one JSON object, or several in a row."""
        with suppress(ValueError, RecursionError):  # The call then gets a note that it cannot be checked.
            return self._arguments(text)
        return text

    def _arguments(self, text: str) -> str:
        members, closer = self._joined(text)
        if inner := self._unwrapped(members):
            self._note(NoteKind.MENDED_SHAPE, SENTENCES[NoteKind.MENDED_SHAPE])
            return self._arguments(inner)
        return self._object(members, closer, self._expected, "")

    def _joined(self, text: str) -> tuple[list[_Member], str]:
        """The members of all the objects in a row, and the last closer. A key stays in its first object."""
        kept: list[_Member] = []
        first_values: dict[str, str] = {}
        pos, closer = 0, "}"
        while pos < len(text):
            earlier_keys = {*first_values}
            members, closer, pos = _read_object(text, pos)
            for member in members:
                if member.key not in earlier_keys:
                    first_values.setdefault(member.key, member.value)
                    kept.append(_after_comma(member) if kept else member)
                elif _are_alike(first_values[member.key], member.value):
                    sentence = f"The argument {shown(member.key)} was given twice alike."
                    self._note(NoteKind.MENDED_SHAPE, sentence)
                else:
                    self._note(*repeated(member.key))
        return kept, closer

    def _unwrapped(self, members: list[_Member]) -> str | None:
        """The real arguments, if they stand under one more key, perhaps beside the tool's name."""
        keys = {member.key for member in members}
        if len(keys) < len(members) or not all(map(self._expected.refuses, keys)):
            return None
        header = {("name", self._name), ("type", "function")}
        rest = [m for m in members if m.value[0] != '"' or (m.key, json.loads(m.value)) not in header]
        if len(rest) != 1 or rest[0].key not in {*_WRAPPER_KEYS, self._name}:
            return None
        inner = _inside_string(rest[0].value) if rest[0].value[0] == '"' else rest[0].value
        return inner if inner and inner[0] == "{" else None

    def _value(self, text: str, expected: ValueType, path: str) -> str:
        """A value with its type converted if that is wrong, and the same for the values inside it."""
        if not expected.kinds.may_begin_with(text[0]):
            converted = _with_other_type(text)
            if converted is None or not expected.kinds.allows(converted):
                return text
            sentence = f"The argument {shown(path)} had another type, and was converted."
            self._note(NoteKind.MENDED_TYPE, sentence)
            text = converted
        if text[0] not in "{[" or not any(faults_of(decoder.decode(text), expected, "")):
            return text
        if text[0] == "[":
            return self._array(text, expected, path)
        members, closer, _ = _read_object(text, 0)
        return self._object(members, closer, expected, path)

    def _object(self, members: list[_Member], closer: str, expected: ValueType, path: str) -> str:
        """Of a repeated key only the last value is converted, since a JSON reader keeps no other."""
        values = [member.value for member in members]
        last_places = {member.key: place for place, member in enumerate(members)}
        for key, place in last_places.items():
            values[place] = self._value(values[place], expected.member(key), path_of_member(path, key))
        body = "".join(member.opening + value for member, value in zip(members, values, strict=True))
        return "{" + body + closer

    def _array(self, text: str, expected: ValueType, path: str) -> str:
        items: list[str] = []
        pos = 1
        while text[start := end_of(SEPARATOR, text, pos)] != "]":
            index, (_, end) = len(items), decoder.raw_decode(text, start)
            item = self._value(text[start:end], expected.item(index), f"{path}[{index}]")
            items.append(text[pos:start] + item)
            pos = end
        return "[" + "".join(items) + text[pos:]


def _read_object(text: str, pos: int) -> tuple[list[_Member], str, int]:
    """The members of the next object from `pos`, the text that closes it, and the position after that."""
    members, pos = [], text.index("{", pos) + 1
    while opening := KEY.match(text, pos):
        _, pos = decoder.raw_decode(text, opening.end())
        members.append(_Member(opening[0], json.loads(opening[1]), text[opening.end() : pos]))
    end = text.index("}", pos) + 1
    return members, text[pos:end], end


def _after_comma(member: _Member) -> _Member:
    """The first member of an object has no comma before it, and needs one once objects are joined."""
    has_comma = member.opening.lstrip().startswith(",")
    return member if has_comma else member._replace(opening=f", {member.opening.lstrip()}")


def _are_alike(first: str, second: str) -> bool:
    """Whether two JSON texts differ only in spacing and escapes. Decoded, `1` would also equal `"1"`."""
    return first[0] == second[0] and bool(decoder.decode(first) == decoder.decode(second))


def _with_other_type(text: str) -> str | None:
    """A string as the value that it spells, or a number or boolean as a string."""
    if text[0] == '"':
        return _inside_string(text)
    return None if text[0] in "{[n" else f'"{text}"'


def _inside_string(text: str) -> str | None:
    """The value of another type that a JSON string spells, such as `[1]` for `"[1]"`."""
    return spelled_value(json.loads(text))
