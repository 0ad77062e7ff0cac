"""The combinators, with the tags that give a reply its meaning."""

import json

import peg
from chat_formats.notes import SENTENCES, NoteKind
from peg import Parser
from peg.builder import Part
from peg.definition import nodes as n
from peg.errors import DefinitionError

# Rules that the whole reply defines, since arguments end by what stands around them.
CLOSER = "call-closer"
"""A marker that closes a call or a row of them."""
NEXT = "next-call"
ONWARD = "after-call"
"""Any closer, the next call, or the end of the turn."""
LIKELY, CERTAIN = "call-may-end", "call-ends"
"""What may follow the end of the arguments, and what hardly stands anywhere else."""
MARKUP = "call-markup"
"""A marker that opens or closes calls, and is no mere punctuation."""
ENVELOPE = "call-member"
"""The key of a member that a JSON call has for itself, such as its id."""
CLOSED = "calls-closed"
"""A closer, or the end of a message or the turn. The mere end of input is none."""
FINISHED = "call-finished"
"""What shows that the model had finished a call: `CLOSED` or, where calls have no closer, the next one."""


class TagBuilder(peg.Builder):
    """Text outside these tags is syntax, and is in no field of the message."""

    def __init__(self, mends: bool = False) -> None:
        super().__init__()
        self.mends = mends

    def mend(self, part: Part, kind: NoteKind = NoteKind.MENDED_MARKUP) -> Parser:
        """A branch that only a parser with `mend=True` takes. The call then gets a note of this kind."""
        if kind not in SENTENCES or not NoteKind(kind).is_repair:
            raise DefinitionError(f"a repair needs a NoteKind that is one, not {kind!r}")
        return self.parse_only(self.tag(f"repair:{kind}", part)) if self.mends else self.choice()

    def offered(self) -> Parser:
        """After a name, it matches nothing if the request allows that tool. A repair should need that."""
        return self._has("offered")

    def choice(self, *parsers: Part) -> Parser:
        """The first of them that matches. Repairs that this parser does not make are left out."""
        return super().choice(*(part for part in parsers if not self._is_never(part)))

    def mendable(self, part: Part, kind: NoteKind) -> Parser:
        """A repair that is optional where it stands."""
        return self.tolerate(self.mend(part, kind)) if self.mends else self.eps()

    def note(self, kind: NoteKind) -> Parser:
        return self.tag(f"note:{kind}", self.eps())

    def inserted(self, text: str) -> Parser:
        """No text. It adds a bracket, a comma or a colon to the arguments."""
        return self.tag(text, self.eps())

    def _is_never(self, part: Part) -> bool:
        return isinstance(part, Parser) and part._node == self._indexes.get(n.Choice(()))

    def _key(self, part: Parser) -> Parser:
        """Its text picks the current entry of the table: first a tool, then a key in that tool's schema."""
        return self.add(n.Key(part.index))

    def _scope(self, part: Parser) -> Parser:
        """Keys inside it pick from within the current entry."""
        return self.add(n.Scope(part.index))

    def _has(self, label: str) -> Parser:
        """No text. It matches if the current entry has the label, such as a type that its schema allows."""
        return self.add(n.Has(label))

    def content(self, parser: Part) -> Parser:
        """Text for the message's content."""
        return self.tag("content", parser)

    def reasoning(self, parser: Part) -> Parser:
        """Text for the message's reasoning."""
        return self.tag("reasoning", parser)

    def tool(self, parser: Part) -> Parser:
        """One call. It is finished where this tag closes."""
        return self.tag("tool", parser)

    def tool_name(self, parser: Part) -> Parser:
        """The name of a call."""
        return self.tag("tool_name", parser)

    def tool_id(self, parser: Part) -> Parser:
        """The model's own id. In a definition that uses this tag, a call is held until its id is read.

        An empty one says that no id will come, so that one is generated.
        """
        return self.tag("tool_id", parser)

    def tool_args(self, parser: Part) -> Parser:
        """All the arguments, as the text of a JSON object."""
        return self.tag("tool_args", parser)

    def tool_arg(self, parser: Part) -> Parser:
        """One argument: a `tool_arg_name`, then a `tool_arg_value` or a `tool_arg_string`."""
        return self.tag("tool_arg", parser)

    def tool_arg_name(self, parser: Part) -> Parser:
        """The key of an argument."""
        return self.tag("tool_arg_name", parser)

    def tool_arg_value(self, parser: Part) -> Parser:
        """A value, as JSON text."""
        return self.tag("tool_arg_value", parser)

    def tool_arg_string(self, parser: Part) -> Parser:
        """A string value, as raw text."""
        return self.tag("tool_arg_string", parser)

    def as_string(self, parser: Part) -> Parser:
        """Inside JSON text, a string that is not written as JSON. Only its `as_characters` count."""
        return self.tag("string", parser)

    def as_characters(self, parser: Part) -> Parser:
        """Raw text inside a string."""
        return self.tag("characters", parser)

    def as_escape(self, parser: Part) -> Parser:
        """One of Python's backslash escapes, inside a string or a name."""
        return self.tag("escape", parser)

    def as_array(self, parser: Part) -> Parser:
        """Inside JSON text, items that get square brackets."""
        return self.tag("array", parser)

    def as_constant(self, value: bool | None, parser: Part) -> Parser:
        """Inside JSON text, another spelling of `true`, `false` or `null`."""
        return self.tag(json.dumps(value), parser)

    def as_nothing(self, parser: Part) -> Parser:
        """Inside JSON text, something to leave out."""
        return self.tag("nothing", parser)
