"""The one way into the caches: all that is remembered about a program, and the two ways to run it."""

from __future__ import annotations

from peg.definition.nodes import SchemaCursor
from peg.parsing.fast.chunks import ChunkReader
from peg.parsing.fast.lazy_dfa import LazyDfa
from peg.parsing.fast.traces import TraceCache
from peg.parsing.instructions import Marks
from peg.parsing.machine import Machine, ParseStatus
from peg.parsing.program import Program


class Caches:
    """Serves every parse of one program, in any thread and with any tool schemas."""

    def __init__(self, program: Program) -> None:
        self.program = program
        self._traces = TraceCache(program.whole)
        self._dfa = LazyDfa(program)

    def match_whole(self, text: str, cursor: SchemaCursor, deepest: int) -> Marks | None:
        """The marks of a match of complete input, or `None` if only a parse in single steps can tell."""
        if marks := self._traces.match(text, cursor):
            return marks
        machine = Machine(self.program, cursor, deepest, is_whole=True)
        _, _, marks, _ = machine.feed(text, final=True)
        return marks if machine.status is ParseStatus.MATCHED else None

    def reader(self, cursor: SchemaCursor, deepest: int) -> ChunkReader:
        """A parse that takes its input in chunks."""
        return ChunkReader(self._dfa, cursor, deepest)
