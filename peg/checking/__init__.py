"""Searches for texts on which a definition breaks a promise."""

from peg.checking.promises import CounterExample, Promise, check

__all__ = ["CounterExample", "Promise", "check"]
