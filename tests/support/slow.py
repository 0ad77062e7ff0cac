"""Keeps a few cases of a costly test in the default run."""

import pytest

from tests.support.replies import REPLIES, USUAL


def slow_except(values, *quick):
    """The values as parameters, each marked `slow` unless it is one of `quick`."""
    assert all(value in values for value in quick)
    return [value if value in quick else pytest.param(value, marks=pytest.mark.slow) for value in values]


in_every_format = pytest.mark.parametrize("name", slow_except(REPLIES, *USUAL))
