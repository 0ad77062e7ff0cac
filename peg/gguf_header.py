"""Reads the metadata of a GGUF file. What is not asked for is skipped, and the weights are never read."""

import mmap
import re
import struct
from collections.abc import Callable
from os import PathLike
from pathlib import Path
from typing import Any

from peg.errors import Error

_NUMBERS = dict(zip((0, 1, 2, 3, 4, 5, 6, 7, 10, 11, 12), "BbHhIif?Qqd", strict=True))
"""The `struct` code of each of GGUF's numeric types."""

_STRING, _ARRAY = 8, 9
_SHARD = "split.no"


def is_gguf(path: Path) -> bool:
    """Whether the file is named or begins as one. A store of blobs, such as ollama's, has no suffixes."""
    if path.suffix.lower() == ".gguf":
        return True
    if not path.is_file():  # A pipe would lose the bytes that are read here.
        return False
    with path.open("rb") as file:
        return file.read(5) in (b"GGUF\0", b"GGUF\2", b"GGUF\3")


def read_metadata(path: str | PathLike[str], is_wanted: Callable[[str], bool]) -> dict[str, Any]:
    """The values of the keys for which `is_wanted` is true. Those of a split model are in its first shard."""
    fields = _read(path, lambda key: key == _SHARD or is_wanted(key))
    if not fields.pop(_SHARD, 0):
        return fields
    shard = Path(path)
    first = shard.with_name(re.sub(r"-\d{5}-of-", "-00001-of-", shard.name))
    if first == shard or not first.is_file():
        name = "" if first == shard else f", {first.name}"
        raise Error(f"{path} is a later shard of a split model, whose metadata is in the first{name}")
    return _read(first, is_wanted)


def _read(path: str | PathLike[str], is_wanted: Callable[[str], bool]) -> dict[str, Any]:
    try:
        with open(path, "rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            return _Reader(data).fields(is_wanted)
    except (OSError, ValueError, OverflowError, RecursionError, struct.error) as error:
        raise Error(f"{path} cannot be read as GGUF: {error}") from None


class _Reader:
    def __init__(self, data: mmap.mmap) -> None:
        if data[:4] != b"GGUF":
            raise ValueError("it does not begin with GGUF")
        self._data, self._at = data, 4
        self._order = "<" if data[4:5] != b"\0" else ">"  # The version's low byte comes first or last.

    def fields(self, is_wanted: Callable[[str], bool]) -> dict[str, Any]:
        version, _, count = self._numbers("IQQ")
        if version not in (2, 3):
            raise ValueError(f"it has version {version}, not 2 or 3")
        found = {}
        for _ in range(count):
            [key], [kind] = self._strings(1, True), self._numbers("I")
            values = self._values(kind, 1, keeps := is_wanted(key))
            if keeps:
                found[key] = values[0]
        return found

    def _values(self, kind: int, count: int, keeps: bool) -> list[Any]:
        """Moves past `count` values of one type. Strings are decoded and returned only with `keeps`."""
        if kind == _STRING:
            return self._strings(count, keeps)
        if kind == _ARRAY:
            return [self._values(*self._numbers("IQ"), keeps=keeps) for _ in range(count)]  # type: ignore[misc]
        if kind not in _NUMBERS:
            raise ValueError(f"byte {self._at:,} has a value of the unknown type {kind}")
        return [*self._numbers(f"{count}{_NUMBERS[kind]}")]

    def _numbers(self, layout: str) -> tuple[Any, ...]:
        numbers = struct.unpack_from(self._order + layout, self._data, self._at)
        self._at += struct.calcsize(self._order + layout)
        return numbers

    def _strings(self, count: int, keeps: bool) -> list[str]:
        data, at, length_at = self._data, self._at, struct.Struct(self._order + "Q").unpack_from
        texts = []
        for _ in range(count):
            start, at = at + 8, at + 8 + length_at(data, at)[0]
            if at > len(data):
                raise ValueError("it ends inside a string")
            if keeps:
                texts.append(data[start:at].decode(errors="replace"))
        self._at = at
        return texts
