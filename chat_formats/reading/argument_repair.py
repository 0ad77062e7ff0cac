"""The repairs that rewrite a call's arguments toward its schema, whichever syntax they were read from."""

from __future__ import annotations

import json
from collections.abc import Callable
from contextlib import suppress

from chat_formats.notes import SENTENCES, NoteKind
from chat_formats.reading.inspection import decoder, faults_of, repeated, shown
from chat_formats.reading.json_text import BETWEEN, KEY, end_of
from chat_formats.reading.literals import spelled_value
from peg.schema.typing.value_types import ValueType

_WRAPPERS = {"arguments", "parameters", "args", "params", "input", "kwargs", "properties"}


class ArgumentRepair:
    def __init__(self, name: str, expected: ValueType, note: Callable[[NoteKind, str], None]) -> None:
        self._name = name
        self._expected = expected
        self._note = note

    def repaired(self, text: str) -> str:
        """`text` is one JSON object, or several in a row. All that needs no repair keeps its spelling."""
        with suppress(ValueError, RecursionError):  # Then the call gets a note that it cannot be checked.
            return self._arguments(text, self._expected)
        return text

    def _arguments(self, text: str, expected: ValueType) -> str:
        first: dict[str, str] = {}
        kept: list[tuple[str, str, str]] = []
        pos, closer = 0, "}"
        while pos < len(text):
            earlier = {*first}
            members, closer, pos = _members(text, pos)
            for before, key, value in members:
                if key in earlier and _loaded(first[key]) == _loaded(value):
                    self._note(NoteKind.MENDED_SHAPE, f"The argument {shown(key)} was given twice alike.")
                elif key in earlier:
                    self._note(*repeated(key))
                else:
                    first.setdefault(key, value)
                    kept.append(
                        (
                            f", {before.lstrip()}"
                            if kept and "," not in before.partition('"')[0]
                            else before,
                            key,
                            value,
                        )
                    )
        if inner := self._wrapped(first, expected) if len(first) == len(kept) else None:
            self._note(NoteKind.MENDED_SHAPE, SENTENCES[NoteKind.MENDED_SHAPE])
            return self._arguments(inner, expected)
        return self._object(kept, expected, "") + closer

    def _wrapped(self, members: dict[str, str], expected: ValueType) -> str | None:
        """The arguments, if they stand under one more key, perhaps beside the tool's name."""
        besides = {"name": self._name, "type": "function"}
        keys = [key for key, value in members.items() if decoder.decode(value) != besides.get(key, ...)]
        if len(keys) != 1 or keys[0] not in {*_WRAPPERS, self._name}:
            return None
        inner = members[keys[0]]
        inner = _inside_string(inner) or "" if inner[0] == '"' else inner
        return inner if inner[:1] == "{" and all(expected.refuses(key) for key in members) else None

    def _object(self, members: list[tuple[str, str, str]], expected: ValueType, path: str) -> str:
        """Of a repeated key only the last value is converted, since a JSON reader keeps no other."""
        texts = [value for _, _, value in members]
        for key, place in {key: place for place, (_, key, _) in enumerate(members)}.items():
            texts[place] = self._value(texts[place], expected.member(key), f"{path}.{key}" if path else key)
        return "{" + "".join(before + text for (before, _, _), text in zip(members, texts, strict=True))

    def _value(self, text: str, expected: ValueType, path: str) -> str:
        if not expected.kinds.may_begin_with(text[0]):
            converted = _inside_string(text) if text[0] == '"' else None if text[0] in "{[n" else f'"{text}"'
            if converted is None or not expected.kinds.among([converted]):
                return text
            self._note(
                NoteKind.MENDED_TYPE, f"The argument {shown(path)} had another type, and was converted."
            )
            text = converted
        if text[0] not in "{[" or not any(faults_of(decoder.decode(text), expected, "")):
            return text
        if text[0] == "{":
            members, closer, _ = _members(text, 0)
            return self._object(members, expected, path) + closer
        pieces, pos = ["["], 1
        while text[start := end_of(BETWEEN, text, pos)] != "]":
            index, end = len(pieces) - 1, decoder.raw_decode(text, start)[1]
            pieces.append(
                text[pos:start] + self._value(text[start:end], expected.item(index), f"{path}[{index}]")
            )
            pos = end
        return "".join(pieces) + text[pos:]


def _members(text: str, pos: int) -> tuple[list[tuple[str, str, str]], str, int]:
    """Of the object at `pos`: for each member its opening, key and value; its closer; and its end."""
    members, pos = [], text.index("{", pos) + 1
    while member := KEY.match(text, pos):
        pos = decoder.raw_decode(text, member.end())[1]
        members.append((member[0], json.loads(member[1]), text[member.end() : pos]))
    end = text.index("}", pos) + 1
    return members, text[pos:end], end


def _inside_string(text: str) -> str | None:
    """The value of another type that a JSON string spells."""
    return spelled_value(json.loads(text))


def _loaded(text: str) -> tuple[str, object]:
    return text[0] if text[0] in '"{[' else "", decoder.decode(text)
