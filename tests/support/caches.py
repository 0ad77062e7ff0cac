"""Turns a parser's caches off, or on from the first input."""

import sys
from contextlib import contextmanager
from unittest.mock import patch

from chat_formats import parser
from peg.parsing.fast import lazy_dfa, traces
from peg.schema.typing.tool_schemas import ToolSchemas


@contextmanager
def never():
    with (
        patch.object(traces.TraceCache, "match", lambda *_: None),
        patch.object(lazy_dfa, "STREAMS_BEFORE_CACHING", sys.maxsize),
        patch.object(parser, "flat_message", lambda *_: None),
        patch.object(ToolSchemas, "fits", lambda *_: False),
    ):
        yield


@contextmanager
def at_once():
    with (
        patch.multiple(traces, MISSES_BEFORE_FIRST_TRACE=1, MISSES_BEFORE_SIDE_TRACE=1, _CROWDED=2),
        patch.object(lazy_dfa, "STREAMS_BEFORE_CACHING", -sys.maxsize),
    ):
        yield
