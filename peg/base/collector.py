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
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
