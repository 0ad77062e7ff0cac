"""Reads what the command's flags name: files, and the parser or grammar that they describe.

The file name `-` means standard input.
"""

import codecs
import io
import json
import sys
from argparse import Namespace
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import Any, cast

from attrs import frozen

import chat_formats
import peg
from chat_formats import ChatFormat, ChatParser
from chat_formats.cli.output import note
from peg.definition import serialization

STANDARD_INPUT = "-"
BLOCK_BYTES = 2**18

_REQUEST_FIELDS = ("tools", "tool_choice", "parallel_tool_calls", "response_format", "prompt", "mend")
_RESPONSE_TYPES = ("text", "json_object", "json_schema")


def _shown(path: str) -> str:
    """A file's name as an error message gives it."""
    return "standard input" if path == STANDARD_INPUT else path


def _opened(path: str) -> AbstractContextManager[io.BufferedReader]:
    if path != STANDARD_INPUT:
        return open(path, "rb")
    if sys.stdin is None:
        raise peg.Error("standard input is closed")
    return nullcontext(cast(io.BufferedReader, sys.stdin.buffer))


def read_bytes(path: str) -> bytes:
    with _opened(path) as file:
        return file.read()


def read_pieces(path: str) -> Iterator[str]:
    """Yields a file's text as it arrives, with its line endings unchanged."""
    decoder = codecs.getincrementaldecoder("utf-8-sig")()
    with _opened(path) as file:
        try:
            while block := file.read1(BLOCK_BYTES):
                yield decoder.decode(block)
            yield decoder.decode(b"", final=True)
        except UnicodeDecodeError as error:
            near = error.object[max(error.start - 20, 0) : error.end + 20]
            raise peg.Error(f"{_shown(path)} is not UTF-8: {error.reason} in {near!r}") from None


def read_whole_lines(path: str) -> Iterator[bytes]:
    """Yields as many whole lines at a time as have arrived, without waiting for one that has only begun."""
    begun = bytearray()
    with _opened(path) as file:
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
    return decode_json(read_bytes(path), _shown(path))


def decode_json(data: bytes, place: str) -> Any:
    try:
        return json.loads(data)
    except ValueError as error:
        raise peg.Error(f"{place} is not JSON: {error}") from None
    except RecursionError:
        raise peg.Error(f"{place} is nested too deeply") from None


@frozen
class FormatAndRequest:
    """The format and the request that the flags give. A line of a batch may change parts of the request."""

    chat_format: ChatFormat
    request: dict[str, Any]

    def parser(self, **changes: Any) -> ChatParser:
        return self.chat_format.parser(**self.request | changes)


def request_fields(holder: Mapping[str, Any]) -> dict[str, Any]:
    """Picks out the fields of a request that affect its parser."""
    return {name: holder[name] for name in _REQUEST_FIELDS if holder.get(name) is not None}


def read_source(arguments: Namespace) -> FormatAndRequest:
    """Reads `--format` or `--template`, and the flags of the request."""
    if arguments.template is None:
        return FormatAndRequest(chat_formats.get(arguments.format), _request(arguments))
    derived = read_template(arguments.template)
    for warning in derived.warnings:
        note(f"warning: {warning}")
    return FormatAndRequest(derived, _request(arguments))


def read_template(path: str) -> "chat_formats.TemplateFormat":
    return chat_formats.from_template(read_text(path) if path == STANDARD_INPUT else Path(path))


def read_chat_parser(arguments: Namespace) -> ChatParser:
    parser = read_parser(arguments)
    if isinstance(parser, peg.Arena):
        raise peg.Error(f"{_shown(arguments.parser)} holds an arena, but --jsonl needs a chat parser")
    return parser


def read_parser(arguments: Namespace) -> ChatParser | peg.Arena:
    if arguments.parser is None:
        return read_source(arguments).parser()
    _refuse_request(arguments, "--parser")
    data = read_bytes(arguments.parser)
    with _naming(arguments.parser):
        return _loaded(data)


def _loaded(document: bytes | str) -> ChatParser | peg.Arena:
    return (ChatParser if "kind" in serialization.decode(document) else peg.Arena).from_json(document)


@contextmanager
def _naming(path: str) -> Iterator[None]:
    """Puts a file's name before any error about what it holds."""
    try:
        yield
    except peg.Error as error:
        raise peg.Error(f"{_shown(path)}: {error}") from None


def read_grammar_file(path: str) -> peg.Grammar:
    """Reads GBNF, or else the grammar of a document. No GBNF begins with a brace."""
    text = read_text(path)
    with _naming(path):
        return _loaded(text).grammar() if text.lstrip().startswith("{") else peg.Grammar.from_gbnf(text)


def read_grammar(arguments: Namespace) -> peg.Grammar:
    if arguments.schema is None and arguments.grammar is None:
        if arguments.any_order:
            raise peg.Error("--any-order goes with --schema; the arguments of a call come in any order")
        return read_parser(arguments).grammar(lazy=arguments.lazy)
    flag = "--schema" if arguments.grammar is None else "--grammar"
    if arguments.lazy:
        raise peg.Error(f"--lazy does not go with {flag}, whose grammar has no trigger")
    _refuse_request(arguments, flag)
    if arguments.grammar is None:
        return peg.Grammar.from_schema(read_json(arguments.schema), any_order=arguments.any_order)
    return peg.Grammar.from_gbnf(read_text(arguments.grammar))


def _refuse_request(arguments: Namespace, flag: str) -> None:
    """Raises an error if a flag of the request was given, since it would have no effect beside `flag`."""
    for name in request_fields(vars(arguments)):
        raise peg.Error(f"--{name.replace('_', '-')} goes with --format or --template, not with {flag}")


def _request(arguments: Namespace) -> dict[str, Any]:
    """The request that the flags describe. A flag wins over the same field in the file of `--tools`."""
    request = {} if arguments.tools is None else _read_tools(arguments.tools)
    if (choice := arguments.tool_choice) is not None:
        named = {"type": "function", "function": {"name": choice}}
        request["tool_choice"] = choice if choice in ("auto", "none", "required") else named
    if arguments.parallel_tool_calls is not None:
        request["parallel_tool_calls"] = arguments.parallel_tool_calls
    if arguments.response_format is not None:
        request["response_format"] = _read_response_format(arguments.response_format)
    if arguments.prompt is not None:
        request["prompt"] = read_text(arguments.prompt)
    return request | {"mend": True} if arguments.mend else request


def _read_tools(path: str) -> dict[str, Any]:
    """Reads the fields of a request from a file that holds a list of tools, one tool, or a whole request."""
    match given := read_json(path):
        case list():
            return {"tools": given}
        case {"tools": _}:
            return request_fields(given)
        case {"functions": functions}:  # This is the older name for tools in OpenAI's API.
            return {**request_fields(given), "tools": functions}
        case {"messages": _} | {"response_format": _}:
            return request_fields(given)
        case {"function": _} | {"name": _}:
            return {"tools": [given]}
    raise peg.Error(f"{_shown(path)} must hold a list of tools, one tool, or a request with 'tools'")


def _read_response_format(path: str) -> Any:
    """Reads a file that holds a `response_format`, a request with one, or only the answer's schema."""
    match given := read_json(path):
        case {"type": kind} if kind in _RESPONSE_TYPES:
            return given
        case {"response_format": response_format}:
            return response_format
        case {"schema": _}:
            return {"type": "json_schema", "json_schema": given}
    return {"type": "json_schema", "json_schema": {"schema": given}}
