"""The combinators, with the tags that give a reply its meaning."""

import json

import peg
from peg import Parser
from peg.builder import Part


class TagBuilder(peg.Builder):
    """Text outside these tags is syntax, and is in no field of the message."""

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
