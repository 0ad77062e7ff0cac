"""Helpers for UTF-8 that is cut into tokens, perhaps in the middle of a character."""

import re
from collections.abc import Sequence

from peg.base import charset

SEQUENCES = ((0xC0, 1, 0x80, 0x7FF), (0xE0, 2, 0x800, 0xFFFF), (0xF0, 3, 0x10000, charset.LAST))
"""For each length of a UTF-8 sequence: the base of its lead byte, how many follow, and its code points."""

_CUT_CHARACTER = rb"""(?x) [\xC2-\xF4] | \xE0[\xA0-\xBF] | [\xE1-\xEC\xEE\xEF][\x80-\xBF] | \xED[\x80-\x9F]
    | (?: \xF0[\x90-\xBF] | [\xF1-\xF3][\x80-\xBF] | \xF4[\x80-\x8F] ) [\x80-\xBF]?"""
"""Matches the first bytes of a valid character, without its last."""

_LEADS_THAT_RESTRICT = (b"\xe0", b"\xed", b"\xf0", b"\xf4")
_PLAIN_LEADS = {1: b"\xc2", 2: b"\xe1", 3: b"\xf1"}


def is_text(piece: bytes) -> bool:
    """Whether the bytes are one or more characters of UTF-8, of which the last may be cut short."""
    try:
        return bool(piece.decode())
    except UnicodeDecodeError as error:
        return bool(re.fullmatch(_CUT_CHARACTER, piece[error.start :]))


def whole_characters(piece: bytes) -> Sequence[int]:
    """The code points that the bytes hold, or none unless they are all whole and well formed."""
    try:
        return piece if piece.isascii() else [*map(ord, piece.decode())]
    except UnicodeDecodeError:
        return ()


def cut_end(piece: bytes) -> bytes:
    """One byte that can be completed in the same ways as the unfinished character at the end of `piece`.

    It is empty if the last character is whole. With one byte for all such ends, more states are equal.
    """
    cut = piece[len(piece.decode(errors="ignore").encode()) :]
    if not cut or cut in _LEADS_THAT_RESTRICT:
        return cut
    return _PLAIN_LEADS[2 + (cut[0] >= 0xE0) + (cut[0] >= 0xF0) - len(cut)]
