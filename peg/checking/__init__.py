"""Tests a definition by searching for a text on which it breaks one of the library's promises.

`probes` makes the texts, and `promises` judges them.
"""

from peg.checking.promises import CounterExample, Promise, check

__all__ = ["CounterExample", "Promise", "check"]
