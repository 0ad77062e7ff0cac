"""What many parses share, and tell apart by identity."""

from typing import Self


class Shared:
    """A base for objects that `deepcopy` leaves alone, so that a copy of a stream shares them."""

    __slots__ = ()

    def __deepcopy__(self, memo: object) -> Self:
        return self
