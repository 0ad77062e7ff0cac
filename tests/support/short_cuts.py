"""Turns off, or on from the first input, what a parser learns from its inputs."""

import sys
from contextlib import contextmanager
from unittest.mock import patch

from peg.parsing import lane, plan


@contextmanager
def never():
    with (
        patch.object(plan.Plan, "marks", lambda *_: None),
        patch.object(lane, "STREAMS_BEFORE_LEARNING", sys.maxsize),
    ):
        yield


@contextmanager
def at_once():
    with patch.object(plan, "MISSES_BEFORE_RECORDING", 1), patch.object(lane, "STREAMS_BEFORE_LEARNING", 0):
        yield
