"""The repairs that rewrite a call's arguments toward its schema, whichever syntax they were read from.

`Watcher` lets arguments stream up to the first place that `Rewriter` might change, and holds the rest.
"""

from __future__ import annotations

import json
import re
from collections.abc import Callable
from contextlib import suppress

from chat_formats.notes import SENTENCES, NoteKind
from chat_formats.reading.inspection import decoder, faults_of, repeated, shown
from peg.schema.types import ValueType

_WRAPPERS = {"arguments", "parameters", "args", "params", "input", "kwargs", "properties"}
_WORDS = {"True": "true", "False": "false", "None": "null"}
_LONGEST_KEY = 1024

_STRING_BODY = re.compile(r'(?:[^"\\]++|\\.)*+', re.DOTALL)
_KEY = re.compile(rf'\s*,?\s*("{_STRING_BODY.pattern}")\s*:\s*', re.DOTALL)
_SCALAR = re.compile(r"[^\s,\]}]*")
_SPACE = re.compile(r"\s*")
_BETWEEN = re.compile(r"[\s,]*")


class Watcher:
    """Takes the beginning of JSON text in pieces."""

    def __init__(self, expected: ValueType) -> None:
        self._expected: ValueType | None = expected  # Of the value that comes next, if one does.
        self._open: list[tuple[ValueType, set[str] | list[None]]] = []  # With the keys or items so far.
        self._held = ""
        self._in_string = self._in_scalar = self._stopped = False

    @property
    def passes_text(self) -> bool:
        return self._in_string and not self._held and not self._stopped

    def feed(self, text: str) -> str:
        """What no repair can change any more."""
        if self._stopped:
            return ""
        text, pos = self._held + text, 0
        while pos < len(text) and (end := self._step(text, pos)) is not None:
            pos = end
        self._held = text[pos:]
        self._stopped |= len(self._held) > _LONGEST_KEY
        return text[:pos]

    def _step(self, text: str, pos: int) -> int | None:
        """Where the next thing ends, or `None` to hold it."""
        if self._in_string:
            end = _end(_STRING_BODY, text, pos)
            self._in_string = text[end : end + 1] != '"'
            return end + 1 if not self._in_string else end if end > pos else None
        if self._in_scalar:
            self._in_scalar = (end := _end(_SCALAR, text, pos)) == len(text)
            return end
        if expected := self._expected:
            return end if (end := _end(_SPACE, text, pos)) > pos else self._begin(text[pos], expected, pos)
        if not self._open:  # The arguments are no object.
            return None
        around, seen = self._open[-1]
        end = _end(_BETWEEN, text, pos)
        if text[end : end + 1] in ("]", "}"):
            self._open.pop()
            self._stopped = not self._open  # Another object may follow, which would join this one.
            return None if self._stopped else end + 1
        if isinstance(seen, list):
            if end < len(text):
                self._expected = around.item(len(seen))
                seen.append(None)
            return end if end > pos or self._expected else None
        if not (member := _KEY.match(text, pos)):
            return None
        key = json.loads(member[1])
        self._stopped = len(self._open) == 1 and (key in seen or _is_unknown(key, around))
        self._expected = around.member(key)
        seen.add(key)
        return None if self._stopped else member.end()

    def _begin(self, first: str, expected: ValueType, pos: int) -> int | None:
        self._expected, self._stopped = None, not expected.kinds.may_begin_with(first)
        self._in_string, self._in_scalar = first == '"', first not in '"{['
        if first in "{[":
            self._open.append((expected, set() if first == "{" else []))
        return None if self._stopped else pos + 1


class Rewriter:
    def __init__(self, name: str, expected: ValueType, note: Callable[[NoteKind, str], None]) -> None:
        self._name = name
        self._expected = expected
        self._note = note

    def rewritten(self, text: str) -> str:
        """`text` is one JSON object, or several in a row. All that needs no repair keeps its spelling."""
        with suppress(ValueError, RecursionError):
            if not any(faults_of(decoder.decode(text), self._expected, "")):
                return text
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
        return inner if inner[:1] == "{" and all(_is_unknown(key, expected) for key in members) else None

    def _object(self, members: list[tuple[str, str, str]], expected: ValueType, path: str) -> str:
        return "{" + "".join(
            before + self._value(value, expected.member(key), f"{path}.{key}" if path else key)
            for before, key, value in members
        )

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
        while text[start := _end(_BETWEEN, text, pos)] != "]":
            index, end = len(pieces) - 1, decoder.raw_decode(text, start)[1]
            pieces.append(
                text[pos:start] + self._value(text[start:end], expected.item(index), f"{path}[{index}]")
            )
            pos = end
        return "".join(pieces) + text[pos:]


def _members(text: str, pos: int) -> tuple[list[tuple[str, str, str]], str, int]:
    """Of the object at `pos`: for each member its opening, key and value; its closer; and its end."""
    members, pos = [], text.index("{", pos) + 1
    while member := _KEY.match(text, pos):
        pos = decoder.raw_decode(text, member.end())[1]
        members.append((member[0], json.loads(member[1]), text[member.end() : pos]))
    end = text.index("}", pos) + 1
    return members, text[pos:end], end


def _inside_string(text: str) -> str | None:
    """The value of another type that a JSON string spells."""
    inner: str = json.loads(text).strip()
    inner = _WORDS.get(inner, inner)
    with suppress(ValueError, RecursionError):
        return None if type(decoder.decode(inner)) is str else inner
    return None


def _loaded(text: str) -> tuple[str, object]:
    return text[0] if text[0] in '"{[' else "", decoder.decode(text)


def _is_unknown(key: str, around: ValueType) -> bool:
    return around.is_closed and key not in around.declared


def _end(pattern: re.Pattern[str], text: str, pos: int) -> int:
    return pattern.match(text, pos).end()  # type: ignore[union-attr]
