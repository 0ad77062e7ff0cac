"""The parts of a reply, each given as the exact text that a model's template writes.

The grammar asks for that text. The parser forgives whitespace around markers, closers that are left out,
and an opener that is left out before another marker.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from enum import Enum

from attrs import field, frozen

from chat_formats.syntax.markers import has_tag, lead
from peg.dialect import JSON, Dialect


class Slot(Enum):
    NAME = "name"
    ID = "id"
    ARGUMENTS = "arguments"

    def __repr__(self) -> str:
        return self.name


NAME, ID, ARGUMENTS = Slot
Piece = str | Slot


@frozen
class Reasoning:
    open: str
    close: str
    calls_end_it: bool = False
    """The template leaves out `close` before calls. The parser allows that in any case."""


@frozen
class Content:
    open: str = ""
    close: str = ""
    before_calls: str | None = ""
    """What stands between content and the calls after it, whitespace aside; `None` if none may follow."""
    stray: tuple[str, ...] = ()
    """Markers that the model scatters by mistake, and that are dropped."""


def _pairs(members: Mapping[Piece, Piece] | Iterable[tuple[Piece, Piece]]) -> tuple[tuple[Piece, Piece], ...]:
    return tuple(dict(members).items())


@frozen
class JsonCall:
    """A call that is one JSON object, such as `{"name": NAME, "arguments": ARGUMENTS}`.

    A value may also be `ID` or a fixed string, and `{NAME: ARGUMENTS}` makes the name the key.
    """

    members: tuple[tuple[Piece, Piece], ...] = field(converter=_pairs)

    @property
    def prefix(self) -> str:
        return ""

    @property
    def has_id(self) -> bool:
        return self.key_of(ID) is not None

    def key_of(self, slot: Slot) -> str | None:
        return next((key for key, value in self.members if value is slot and isinstance(key, str)), None)


@frozen
class NamedCall:
    """A call that is a head of texts, `NAME` and `ID`, then the arguments, then `tail`.

    The name may come twice. A head without `NAME` has it inside the id, where the id style puts it.
    """

    head: tuple[Piece, ...]
    arguments: Dialect = JSON
    tail: str = ""

    @property
    def prefix(self) -> str:
        """The text before the first slot."""
        return self.head[0] if isinstance(self.head[0], str) else ""

    @property
    def has_id(self) -> bool:
        return ID in self.head


@frozen
class Calls:
    """`section_open`, then `open` call `close` with `separator` between two, then `section_close`."""

    call: JsonCall | NamedCall
    open: str = ""
    close: str = ""
    separator: str = ""
    section_open: str = ""
    section_close: str = ""
    parallel: bool = True
    """Whether the model may write several calls."""
    parse_only: bool = False
    """A spelling that is read, but that the grammar does not offer."""

    @property
    def openers(self) -> tuple[str, str, str]:
        """The fixed texts before the first call, from the outside in."""
        return self.section_open, self.open, self.call.prefix

    @property
    def leads(self) -> list[str]:
        """The tags that announce a call. Whichever openers a model leaves out, it writes the last."""
        return [lead(text) for text in self.openers if has_tag(text)]

    @property
    def is_marked(self) -> bool:
        """Whether a tag or a word comes first. If not, a call cannot begin in the middle of text."""
        text = "".join(self.openers)
        return has_tag(text) or any(map(str.isalpha, text)) or len("".join(text.split()).strip("[({")) > 1
