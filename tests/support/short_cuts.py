"""Turns a parser's short cuts off, or on from the first input."""

import sys
from contextlib import contextmanager
from unittest.mock import patch

from chat_formats import parser
from peg.parsing import lane, plan
from peg.schema.typing.value_types import ValueType


@contextmanager
def never():
    with (
        patch.object(plan.Plan, "marks", lambda *_: None),
        patch.object(lane, "STREAMS_BEFORE_LEARNING", sys.maxsize),
        patch.object(parser, "flat_message", lambda *_: None),
        patch.object(ValueType, "fits", lambda *_: False),
    ):
        yield


@contextmanager
def at_once():
    with (
        patch.multiple(plan, MISSES_BEFORE_RECORDING=1, MISSES_BEFORE_BRANCHING=1),
        patch.object(lane, "STREAMS_BEFORE_LEARNING", 0),
    ):
        yield
