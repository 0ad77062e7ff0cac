"""The cache for streams: a DFA whose states are those of the machine, and whose input symbols are chunks.

It is built lazily, as RE2 builds its own. When a chunk has no transition yet, the machine reads it, and
`transitions.py` stores what happened. Later streams follow that transition without running the machine.

A state leaves out what differs between streams. Each stream keeps that for itself, in three registers:

- `held`: the text that is not released yet, because a choice is open or a marker is incomplete.
- `places`: the positions in that text at which choices and tags opened.
- `cursors`: where the machine stands in the tool schemas.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable
from functools import cached_property
from typing import TypeAlias
from weakref import ref

from attrs import define, field

from peg.base.shared import Shared
from peg.definition.nodes import SchemaCursor
from peg.parsing.fast.cache_keys import CacheKeys
from peg.parsing.instructions import Marks
from peg.parsing.program import Program
from peg.parsing.scanners import Scanner

STREAMS_BEFORE_CACHING = 3
"""Building transitions slows a stream down, so it begins only once more streams are likely to follow."""
LONGEST_HELD = 50_000
"""Each transition copies the held text, so longer text is left to the machine."""
_ENTRIES_REPAID_BY_A_STREAM = 10
"""A cached stream saves about as much time as it takes to build this many entries."""

_MOST_ENTRIES = 5_000
"""States, transitions and declared names of one program. Each takes a kilobyte at most."""

HELD_TEXT = object()
"""The one key for all chunks that a scanner inside a choice takes whole, such as those of a tool's name."""

GuardTest: TypeAlias = Callable[[str, int, list[int], list[SchemaCursor]], Hashable]
"""A function of the held text with the chunk after it, the held text's length, the places and the cursors."""

Update: TypeAlias = Callable[
    [int, list[int], list[SchemaCursor]], tuple[Marks, list[int], list[SchemaCursor]]
]
"""Given the held text's length, the places and the cursors, it gives marks, new places and new cursors."""


@define(eq=False, repr=False)
class DfaState(Shared):
    """Two machines in the same state do the same with a chunk, unless a `Guard` tells them apart."""

    is_cached: bool = False
    """If not, it stands for any machine whose state is not worth keeping, and never gets a transition."""
    scanner: Scanner | None = None
    """The scanner in which the machine waits, if the text that this takes is released at once."""
    stops: frozenset[str] | None = None
    """The stop characters of `scanner`. It takes all of a chunk that has none, and goes on waiting."""
    held_stops: frozenset[str] | None = None
    """The stop characters of a scanner that waits inside a choice, so that its text is held."""
    unread: str = ""
    """The end of the held text that the machine has not consumed, such as the start of a marker."""
    transitions: dict[Hashable, Transition | Guard] = field(factory=dict)
    """A key is a chunk, `HELD_TEXT`, the bit of a character's class, or a tuple of the input's last chunk."""
    passing: dict[str, DfaState] = field(factory=dict)
    """The targets of those transitions that do nothing but release their chunk."""
    safe_prefixes: dict[str, int] = field(factory=dict)
    """What `scanner.safe_prefix` gave for earlier chunks."""


@define(eq=False, repr=False)
class Transition:
    """What a chunk does: it releases `marks`, counted from the held text's start, and leads to `target`."""

    target: DfaState
    marks: Marks
    """Empty if the chunk is only held."""
    update: Update | None
    """If the registers change, or the marks depend on them, this function takes the place of `marks`."""


@define(eq=False, repr=False)
class Guard:
    """Stands before transitions that depend on the registers, such as on the type of the key just read."""

    test: GuardTest
    outcomes: dict[Hashable, Transition | Guard] = field(factory=dict)


UNCACHED = DfaState()


class LazyDfa(Shared):
    """The states of one program. It only saves work, so it may forget all of them, and threads may race."""

    def __init__(self, program: Program) -> None:
        self.program = program
        self._streams = 0
        self._clear()

    def _clear(self) -> None:
        self.start: DfaState | None = None
        self._states: dict[object, DfaState] = {}
        self._entries = 0
        self._latest_root: ref[SchemaCursor] | None = None  # Weak, so that no request's tools are kept.
        self._declared_root: ref[SchemaCursor] | None = None
        vars(self).pop("cache_keys", None)  # The declared names go too.

    @property
    def is_in_use(self) -> bool:
        return self._streams > STREAMS_BEFORE_CACHING

    @cached_property
    def cache_keys(self) -> CacheKeys:
        """The only texts that may be part of a key."""
        return CacheKeys(self.program.definition)

    def count_stream(self, root: SchemaCursor) -> None:
        """Tools that two streams in a row have are likely to come again, so their names may become keys."""
        self._streams += 1
        current = ref(root)  # While one such reference is held, this gives it again.
        if current is self._latest_root and current is not self._declared_root and self.is_in_use:
            self._declared_root = current
            self.declare(root)
        self._latest_root = current

    def declare(self, cursor: SchemaCursor) -> None:
        self.count_entries(self.cache_keys.declare(cursor.declared_names()))

    def state(self, key: object, make: Callable[[], DfaState]) -> DfaState:
        if not (state := self._states.get(key)):
            state = self._states.setdefault(key, make())
            self.count_entries(1)
        return state

    def add(self, state: DfaState, key: Hashable, transition: Transition) -> None:
        """Store a transition that needs no guard."""
        state.transitions[key] = transition
        is_simple = not transition.update and not state.unread
        if is_simple and isinstance(key, str) and transition.marks == [(len(key), None)]:
            state.passing[key] = transition.target
        self.count_entries(1)

    def safe_prefix(self, state: DfaState, chunk: str) -> int:
        """Ask the state's scanner, and remember its answer if the chunk may be kept."""
        assert state.scanner
        length = state.scanner.safe_prefix(chunk)
        if self.is_in_use and chunk in self.cache_keys:
            state.safe_prefixes[chunk] = length
            self.count_entries(1)
        return length

    def count_entries(self, added: int) -> None:
        """A full cache starts again from nothing. Open streams keep the states that they can reach.

        Filling it is paid for in streams. If it fills more often than they repay, it rests until they have.
        """
        self._entries += added
        if self._entries > _MOST_ENTRIES:
            self._streams -= _MOST_ENTRIES // _ENTRIES_REPAID_BY_A_STREAM
            self._clear()
