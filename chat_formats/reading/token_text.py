"""Turns a stream's tokens into the text that the parser reads, and that text back into the model's."""

from __future__ import annotations

import codecs
from itertools import accumulate, pairwise

from peg.definition.stand_ins import StandIns
from peg.parsing.machine import Released


class TokenText:
    """The parser reads each marker token as one stand-in character, so it can tell it from its spelling.

    A message has the marker's own text instead, and its offsets count in that text.
    """

    __slots__ = ("decoder", "growth", "stand_ins")

    def __init__(self, stand_ins: StandIns) -> None:
        self.decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self.stand_ins = stand_ins
        self.growth = 0
        """How much longer the text released so far is with its markers than with their stand-ins."""

    def flush(self) -> str:
        """A replacement character if the bytes so far end inside a character, and otherwise nothing."""
        return self.decoder.decode(b"", final=True)

    def with_markers(self, released: Released) -> Released:
        text, start, marks, offset = released
        bounds = pairwise([start, *(end for end, _ in marks)])
        pieces = [self.stand_ins.restore(text[begin:end]) for begin, end in bounds]
        ends, offset = [*accumulate(map(len, pieces))], offset + start + self.growth
        self.growth += ends[-1] - (marks[-1][0] - start)
        return "".join(pieces), 0, [(end, mark) for end, (_, mark) in zip(ends, marks, strict=True)], offset
