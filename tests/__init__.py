"""Every folder here is a package, so `tests/peg` is `tests.peg` and never shadows `peg`.

For the same reason, a test that starts Python with `-c` or `-m` does so in `ROOT`.
"""
