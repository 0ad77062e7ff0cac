"""Tests with a slow set-up. No file is named `test_*`, so pytest runs them only when .ci/full names them."""

from unittest.mock import patch


def watched(owner, name):
    """Counts the calls of a function, which still runs."""
    return patch.object(owner, name, autospec=True, side_effect=getattr(owner, name))
