"""What many parses share, and tell apart by identity."""

from typing import Self


class Shared:
    """A copy of a stream, as a beam search makes, refers to the same one."""

    __slots__ = ()

    def __deepcopy__(self, memo: object) -> Self:
        return self
