"""The parts of a reply, each given as the exact text that a model's template writes.

The grammar asks for that text. The parser forgives whitespace around markers, closers that are left out,
and an opener that is left out before another marker.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from enum import Enum
from typing import Any

from attrs import field, frozen

from peg.dialect import JSON, Dialect


class Slot(Enum):
    """A place in a call where the text varies."""

    NAME = "name"
    ID = "id"
    ARGUMENTS = "arguments"
    INDEX = "index"
    """Digits that number the calls. They are not reported."""

    def __repr__(self) -> str:
        return self.name


NAME, ID, ARGUMENTS, INDEX = Slot
"""The place of a call's name, id, arguments or count."""

Piece = str | Slot
"""A fixed text or a slot."""


@frozen
class Reasoning:
    """The markers around reasoning."""

    open: str
    close: str
    calls_end_it: bool = False
    """The template leaves out `close` before calls. The parser allows that in any case."""
    lone_close: bool = False
    """A reply without reasoning may begin with `close`."""


@frozen
class Content:
    """The markers around content, if it has any."""

    open: str = ""
    close: str = ""
    before_calls: str | None = ""
    """What stands between content and the calls after it, whitespace aside; `None` if none may follow."""
    stray: tuple[str, ...] = ()
    """Markers that the model scatters by mistake, and that are dropped."""
    after_calls: bool = False
    """The template writes content after the calls. The parser allows that in any case."""
    indent: str = ""
    """Spaces that stand before content, where it has no `open`."""
    aside: str | None = None
    """What opens content in place of `open` when calls follow it, if that differs."""
    turn_close: str = ""
    """What may stand at the end of any reply, before the turn's end."""
    kept_empty: bool = False
    """The template writes these markers before calls even where there is no content."""


def _pairs(members: Mapping[Any, Piece] | Iterable[tuple[Piece, Piece]]) -> tuple[tuple[Piece, Piece], ...]:
    return tuple(dict(members).items())


@frozen
class JsonCall:
    """A call that is one JSON object, such as `{"name": NAME, "arguments": ARGUMENTS}`.

    A value may also be `ID` or a fixed string, and `{NAME: ARGUMENTS}` makes the name the key.
    """

    members: tuple[tuple[Piece, Piece], ...] = field(converter=_pairs)
    arguments: Dialect = JSON

    @property
    def prefix(self) -> str:
        return ""

    @property
    def has_id(self) -> bool:
        return self.key_of(ID) is not None

    def key_of(self, slot: Slot) -> str | None:
        return next((key for key, value in self.members if value is slot and isinstance(key, str)), None)


@frozen
class Wrapping:
    """The texts between a key and a raw value of one of these JSON types, and after the value.

    `{key}` in `after` stands for the key.
    """

    kinds: tuple[str, ...]
    before: str
    after: str


@frozen
class NamedCall:
    """A call that is a head of texts, `NAME` and `ID`, then the arguments, then `tail`.

    The name may come twice. A head without `NAME` has it inside the id, where the id style puts it.
    """

    head: tuple[Piece, ...]
    arguments: Dialect = JSON
    tail: str = ""
    trailer: tuple[Piece, ...] = ()
    """Slots and texts after `tail`, where the name comes again or the id comes last."""
    empty: str | None = None
    """If a call without arguments is spaced otherwise: its text from the head's last slot through `tail`."""
    bare_strings: bool = False
    """Among `key=value` arguments, a string may also stand without quotes."""
    wrappings: tuple[Wrapping, ...] = ()
    """The texts around raw values, by type. They replace those in `arguments` where types differ more."""

    @property
    def prefix(self) -> str:
        """The text before the first slot."""
        return self.head[0] if self.head and isinstance(self.head[0], str) else ""

    @property
    def has_id(self) -> bool:
        return ID in self.head + self.trailer


@frozen
class Calls:
    """A section of calls, and the markers in it.

    Two calls are written as `section_open open CALL close separator open CALL close section_close`.
    """

    call: JsonCall | NamedCall
    open: str = ""
    close: str = ""
    separator: str = ""
    section_open: str = ""
    section_close: str = ""
    parallel: bool = True
    """Whether the model may write several calls."""
    parse_only: bool = False
    """The parser reads this spelling, but the grammar does not offer it."""

    @property
    def openers(self) -> tuple[str, str, str]:
        """The fixed texts before the first call, from the outside in."""
        return self.section_open, self.open, self.call.prefix

    @property
    def is_marked(self) -> bool:
        """Whether more than a bracket opens a call. If not, a call cannot begin in the middle of text."""
        return any(len("".join(text.split()).strip("[({")) > 1 for text in self.openers)
