"""Keeps Python's cycle collector from running while a grammar is made."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def collector_paused() -> Iterator[None]:
    """A context or decorator for bounded work that makes many objects, and keeps most of them.

    Python collects by the count of new objects, so every few grammars would set off a pass over the whole
    heap, which stalls a server for 50 to 200 ms and frees nothing. Afterwards they count as one batch.
    """
    if not gc.isenabled():  # Its user, or another thread in here, turned it off and will turn it on.
        yield
        return
    gc.disable()
    try:
        yield
    finally:
        gc.enable()
