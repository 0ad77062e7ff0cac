"""`ChatBuilder`, whose methods are the public constructs. The larger ones have a module of their own."""

from __future__ import annotations

import json
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping

from attrs import evolve

from chat_formats.combinators.argument_list import ArgumentList
from chat_formats.combinators.calls import Call, Calls, checked_row, named_call
from chat_formats.combinators.json_arguments import json_arguments
from chat_formats.combinators.json_call import json_call
from chat_formats.combinators.keyword_arguments import keyword_arguments
from chat_formats.combinators.lookups import has_label, look_up
from chat_formats.combinators.markers import Marker
from chat_formats.combinators.primitives import NOT_IN_NAME, all_but
from chat_formats.combinators.repairs.heads import name_in_quotes
from chat_formats.combinators.reply import PADDING, Reply, Span
from chat_formats.combinators.tag_arguments import Wrapping, tag_arguments
from chat_formats.combinators.values import Values, values_in
from chat_formats.notes import SENTENCES, NoteKind
from peg import Arena, Builder, Parser, limits
from peg.builder import Part
from peg.definition import nodes as n
from peg.dialect import JSON, NOT_IN_BARE_KEY, PYTHON, Dialect
from peg.errors import DefinitionError
from peg.schema.typing.labels import SchemaLabel
from peg.schema.typing.tool_schemas import ToolSchemas


class ChatBuilder(Builder):
    """All of `peg.Builder`, and the constructs of a reply. With `mends`, it builds a parser that repairs.

    Give a construct its markers just as the model's template writes them. The grammar asks for that text.
    The parser takes any whitespace around words and tokens, and closers that are left out.

    Tags, such as `content` and `tool_name`, give text its place in the message. All other text is syntax.
    """

    def __init__(self, mends: bool = False) -> None:
        super().__init__()
        self.mends = mends
        self.schemas: ToolSchemas | None = None  # `build` puts them into the arena.
        self.marker_repairs: list[Callable[[ChatBuilder, str], Parser]] = []  # Filled by `mend_markers`.
        self.values_by_dialect: dict[Dialect, Values] = {}  # Filled by `values.values_in`.
        self.argument_starts: dict[int, Parser] = {}  # Filled by `calls.as_arguments`.

    # The reply

    def reply(
        self,
        *calls: Calls,
        reasoning: Span | None = None,
        content: Span | None = None,
        between: Part | None = None,
        preamble: Part | None = None,
        stray: Iterable[Part] = (),
        end: Part | None = None,
        calls_after_content: bool = True,
        calls_before_content: bool = False,
        fenced_json: bool = False,
        keeps_empty_content: bool = False,
        header: Part | None = None,
        padding: int = PADDING,
    ) -> Reply:
        """What a format's function returns: reasoning, and then content and calls in any of these forms.

        `between` stands between two parts, which a parser then takes in any order. `preamble` opens content
        that calls follow. `stray` markers are dropped from content. `header` may open any reply, and `end`
        may close it.

        The other options shape only the grammar. `calls_after_content` and `calls_before_content` are the
        orders that it allows. With `fenced_json`, a JSON answer may stand in a code fence. With
        `keeps_empty_content`, the markers of content may stand before a required call. `padding` is how many
        spaces and line breaks may stand before a part.
        """
        if not all(isinstance(row, Calls) for row in calls):
            raise DefinitionError("the calls of a reply must be made by p.calls")
        for part, span in {"reasoning": reasoning, "content": content}.items():
            if not isinstance(span, Span | None):
                raise DefinitionError(f"the {part} of a reply must be made by p.span")
        content, separator = content or self.span(), Marker(self, between)
        if reasoning and not (reasoning.close.text or separator or content.open):
            raise DefinitionError("reasoning needs a closer, or else content needs an opener that ends it")
        if reasoning and reasoning.close.text.isspace() and not reasoning.open:
            raise DefinitionError("reasoning that only whitespace closes needs an opener")
        strays = [stray] if isinstance(stray, Part | None) else stray
        return Reply(
            calls=calls,
            reasoning=reasoning,
            content=content,
            between=separator,
            preamble=None if preamble is None else Marker(self, preamble),
            stray=tuple(Marker(self, part) for part in strays),
            end=Marker(self, end),
            calls_after_content=calls_after_content,
            calls_before_content=calls_before_content,
            fenced_json=fenced_json,
            keeps_empty_content=keeps_empty_content,
            header=Marker(self, header),
            padding=padding,
        )

    def span(
        self, open: Part = "", close: Part = "", *, lone_close: bool = False, calls_end_it: bool = False
    ) -> Span:
        """Reasoning or content between two markers. Without `close`, the next part of the reply ends it.

        With `lone_close`, a reply without reasoning may begin with `close`. With `calls_end_it`, the grammar
        leaves out `close` before calls, as the parser always may.
        """
        return Span(Marker(self, open), Marker(self, close), lone_close, calls_end_it)

    def marker(self, *parts: Part) -> Parser:
        """Several words or tokens that count as one marker, and are read with any whitespace around them."""
        marker = Marker(self, self.sequence(*parts))
        core = self.atomic(marker.core) if len(marker.items) > 1 else marker.core
        before, after = (self.pad(text) if text else self.eps() for text in (marker.before, marker.after))
        return before + core + after

    # Calls

    def calls(
        self,
        *spellings: Call,
        between: Part | None = None,
        open: Part | None = None,
        close: Part | None = None,
        parallel: bool = True,
        parse_only: bool = False,
    ) -> Calls:
        """A row of calls: `open`, calls in any of the spellings with `between` them, and `close`.

        `parallel` says whether the model may write several. The grammar lacks calls that are `parse_only`.
        """
        markers = Marker(self, between), Marker(self, open), Marker(self, close)
        return checked_row(Calls(spellings, *markers, parallel, parse_only))

    def call(self, head: Part, body: Part, close: Part | None = None, *, marked: bool = True) -> Call:
        """One call: a `head` that holds the name, and a `body` of arguments. It is finished before `close`.

        A call that is not `marked` counts only where a part of the reply begins, never inside text.
        """
        return named_call(self, Marker(self, head), Marker(self, body), Marker(self, close), marked)

    def json_call(
        self,
        open: Part | None = None,
        close: Part | None = None,
        *,
        members: Mapping[Part, Part] | None = None,
        optional: Collection[str] = (),
        marked: bool = True,
    ) -> Call:
        """A call that is one JSON object, by default `{"name": p.name(), "arguments": p.json_arguments()}`.

        Other `members` may be `p.id()` or a fixed string, and `p.name()` may be the key of the arguments.
        The grammar may leave out those whose keys are `optional`.
        """
        if members is None:
            members = {"name": self.name(), "arguments": self.json_arguments()}
        return json_call(self, Marker(self, open), Marker(self, close), members, optional, marked)

    def name(self, not_in: str = "") -> Parser:
        """A tool's name. The grammar has those of the allowed tools.

        The parser reads any name without spaces, brackets, `"` or one of the characters `not_in`.
        """
        if not isinstance(not_in, str):
            raise DefinitionError(f"not_in must be a str of characters, not {type(not_in).__name__}")
        name = self.tool_name(look_up(self, all_but(self, NOT_IN_NAME + not_in, 1, limits.NAME_LENGTH)))
        return name | name_in_quotes(self, name)

    def name_again(self) -> Parser:
        """A second mention of the tool's name in a call. The grammar repeats it, and the parser skips it."""
        any_name = all_but(self, NOT_IN_NAME, 1, limits.NAME_LENGTH)
        return self.lenient(parser=any_name, grammar=look_up(self, self.eps()))

    def id(self, written: Part | None = None) -> Parser:
        """The model's own id of a call.

        `written` is its form in the grammar, which by default is up to 64 letters, digits, `_` and `-`.
        """
        written = self.chars("[0-9A-Za-z_-]", 1, 64) if written is None else written
        any_id = all_but(self, NOT_IN_NAME, 0, limits.NAME_LENGTH)
        return self.tool_id(self.lenient(parser=any_id, grammar=written))

    # Arguments

    def json_arguments(self, dialect: Dialect = JSON) -> Parser:
        """Arguments as one object. A parser also takes it inside a string, as `null`, or left out."""
        return json_arguments(self, dialect)

    def tag_arguments(
        self,
        before_key: Part,
        before_value: Part,
        after_value: Part,
        *,
        end: Part | None = None,
        between: Part | None = None,
        wrappings: Iterable[Wrapping] = (),
        not_in_key: str = "<>",
        dialect: Dialect = JSON,
        item: str | None = None,
    ) -> Parser:
        """Keys and values between markers, and then `end`. Strings are raw, so the schema types each value.

        The whitespace that the markers put next to a value is dropped once, and any more is the value's.
        `wrappings` are other pairs of `before_value` and `after_value`, each after the JSON types that it is
        for; the first pair keeps the other types. `{key}` after a value stands for its key. With `item`,
        objects and arrays are written as arguments too, at any depth, and an array's items have that key.
        """
        listed = ArgumentList(self, before_key, before_value, after_value, between, end, not_in_key, raw=True)
        return tag_arguments(self, listed, wrappings, dialect, item)

    def keyword_arguments(
        self,
        before_value: Part = "=",
        between: Part = ", ",
        *,
        end: Part | None = None,
        before_key: Part = "",
        after_value: Part = "",
        not_in_key: str = NOT_IN_BARE_KEY,
        dialect: Dialect = PYTHON,
        quoted: bool = False,
        bare: bool | Iterable[str] = False,
    ) -> Parser:
        """Bare keys with values in a dialect, such as `city="Oslo", days=3`, and then `end`.

        With `quoted`, a value of any type may stand in quotes. With `bare`, a string may stand without them:
        the grammar then keeps `end` out of it, or the given texts. Either way, the schema types the values.
        """
        listed = ArgumentList(self, before_key, before_value, after_value, between, end, not_in_key)
        return keyword_arguments(self, listed, dialect, quoted, bare)

    def no_arguments(self) -> Parser:
        """An empty body of a call. The grammar has it only for the tools that need no argument."""
        return self.lenient(parser=self.eps(), grammar=has_label(self, SchemaLabel.MAY_BE_EMPTY))

    def value(self, schema: object = True, dialect: Dialect = JSON) -> Parser:
        """Reads any value as JSON text, also in Python's spelling, and writes one that satisfies `schema`."""
        return self.schema(values_in(self, dialect).value, schema, dialect=dialect)

    # Repairs and notes

    def mend(self, part: Part, kind: NoteKind = NoteKind.MENDED_MARKUP) -> Parser:
        """A branch that only a parser with `mend=True` takes. The call then gets a note of this kind."""
        if kind not in SENTENCES or not NoteKind(kind).is_repair:
            raise DefinitionError(f"a repair needs a NoteKind that is one, not {kind!r}")
        return self.parse_only(self.tag(f"repair:{kind}", part)) if self.mends else self.choice()

    def mend_markers(self, misspelt: Callable[[ChatBuilder, str], Parser]) -> None:
        """Adds a repair to each word and token of the format's markers. Call it before any construct.

        `misspelt(p, text)` gives a `p.mend` of the other spellings of that text, or `p.choice()` for none.
        """
        if self.mends and misspelt not in self.marker_repairs:
            self.marker_repairs.append(misspelt)

    def offered(self) -> Parser:
        """Consumes nothing, and matches if the request allows the tool whose name was just read.

        A repair should require this, so that it leads only to a call that the request allows.
        """
        return has_label(self, SchemaLabel.OFFERED)

    def note(self, kind: NoteKind) -> Parser:
        """Consumes nothing, and adds a note of this kind to the message."""
        return self.tag(f"note:{kind}", self.eps())

    # Tags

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

    # Methods of `peg.Builder` that differ here

    def choice(self, *parsers: Part) -> Parser:
        """The first of them that matches. Repairs that this parser does not make are left out."""
        never = self._indexes.get(n.Choice(()))
        kept = [part for part in parsers if not (isinstance(part, Parser) and part._node == never)]
        return super().choice(*kept)

    def build(self, root: Part) -> Arena:
        """Checks and freezes a definition, in whose grammar the keys inside a call may come in any order.

        Where the schema of a call's arguments cannot be compiled, the grammar allows any, and warns.
        """
        definition = super().build(root).definition
        nodes = [*definition.nodes]
        for index, node in _schemas_in(definition, "tool"):
            nodes[index] = evolve(node, any_order=True)
        for index, node in _schemas_in(definition, "tool_args"):
            nodes[index] = evolve(node, any_order=True, may_fail=True)
        return Arena(evolve(definition, nodes=tuple(nodes)), self.schemas)


class TurnBuilder(ChatBuilder):
    """The builder for a format that is defined from tags alone, and so does not handle stop strings itself.

    Its `end` and `until` also accept a stop string that stands last in the input.
    """

    def __init__(self, mends: bool, stop: Iterable[str]) -> None:
        super().__init__(mends)
        self._stops = [self.literal(text.strip()) + self.pad() for text in stop if text.strip()]

    def end(self) -> Parser:
        return self.tolerate(self.choice(*self._stops)) + super().end() if self._stops else super().end()

    def until_one_of(self, delimiters: Iterable[Part], *, padding: str = "") -> Parser:
        given = [delimiters] if isinstance(delimiters, Part) else delimiters
        last_stops = [self.parse_only(stop + self.add(n.End())) for stop in self._stops]
        return super().until_one_of([*given, *last_stops], padding=padding)


def _schemas_in(definition: n.Definition, tag: str) -> Iterator[tuple[int, n.Schema]]:
    """The outermost schema nodes inside all uses of the tag, with their indexes."""
    nodes = definition.nodes
    pending = [index for index, node in enumerate(nodes) if isinstance(node, n.Tag) and node.tag == tag]
    seen = set(pending)
    while pending:
        index = pending.pop()
        if isinstance(node := nodes[index], n.Schema):
            yield index, node
        else:
            fresh = set(definition.inside(index)) - seen
            pending += fresh
            seen |= fresh
