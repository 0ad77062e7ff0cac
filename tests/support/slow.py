"""Keeps a few cases of a costly test in the default run."""

import pytest

from tests.support.replies import CORE, REPLIES, USUAL


def slow_except(values, *quick):
    """The values as parameters, each marked `slow` unless it is one of `quick`."""
    assert all(value in values for value in quick)
    return [value if value in quick else pytest.param(value, marks=pytest.mark.slow) for value in values]


in_every_format = pytest.mark.parametrize("name", slow_except(REPLIES, *USUAL))
in_the_core = pytest.mark.parametrize("name", slow_except(CORE, *(name for name in USUAL if name in CORE)))
