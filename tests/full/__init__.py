"""Tests with a slow set-up. No file is named `test_*`, so pytest runs them only when .ci/full names them."""
