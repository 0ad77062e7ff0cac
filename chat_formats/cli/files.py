"""Reads the files that the command is given. The name `-` is standard input."""

import codecs
import io
import json
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from typing import Any, cast

import peg

STANDARD_INPUT = "-"
BLOCK_BYTES = 2**18


def shown(path: str) -> str:
    return "standard input" if path == STANDARD_INPUT else path


def opened(path: str) -> AbstractContextManager[io.BufferedReader]:
    if path != STANDARD_INPUT:
        return open(path, "rb")
    if sys.stdin is None:
        raise peg.Error("standard input is closed")
    return nullcontext(cast(io.BufferedReader, sys.stdin.buffer))


def read_bytes(path: str) -> bytes:
    with opened(path) as file:
        return file.read()


def read_pieces(path: str) -> Iterator[str]:
    """The text as it arrives, with its own line endings."""
    decoder = codecs.getincrementaldecoder("utf-8-sig")()
    with opened(path) as file:
        try:
            while block := file.read1(BLOCK_BYTES):
                yield decoder.decode(block)
            yield decoder.decode(b"", final=True)
        except UnicodeDecodeError as error:
            near = error.object[max(error.start - 20, 0) : error.end + 20]
            raise peg.Error(f"{shown(path)} is not UTF-8: {error.reason} in {near!r}") from None


def read_whole_lines(path: str) -> Iterator[bytes]:
    """As many at a time as have arrived. They do not wait for the end of one that has only begun."""
    begun = bytearray()
    with opened(path) as file:
        # Python aborts at its exit if a thread is waiting inside the buffer of standard input.
        read = file.raw.read if isinstance(file, io.BufferedReader) else file.read
        while block := read(BLOCK_BYTES):
            lines, line_break, rest = block.rpartition(b"\n")
            if line_break:
                yield b"".join((begun, lines, line_break))
                begun.clear()
            begun += rest
    if begun:
        yield bytes(begun)


def read_text(path: str) -> str:
    return "".join(read_pieces(path))


def read_json(path: str) -> Any:
    return decode_json(read_bytes(path), shown(path))


def decode_json(data: bytes, place: str) -> Any:
    try:
        return json.loads(data)
    except ValueError as error:
        raise peg.Error(f"{place} is not JSON: {error}") from None
    except RecursionError:
        raise peg.Error(f"{place} is nested too deeply") from None
