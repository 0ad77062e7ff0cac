"""The builder that a format's function is given, and what that function returns."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from attrs import evolve

from chat_formats.combinators.calls import CallBuilder, Calls
from chat_formats.combinators.markers import Marker
from chat_formats.combinators.reply import PADDING, Reply, Span
from peg import Arena, Parser
from peg.builder import Part
from peg.definition import nodes as n
from peg.errors import DefinitionError
from peg.schema.typing.tool_schemas import ToolSchemas


class ChatBuilder(CallBuilder):
    """All of `peg.Builder`, and the constructs of a reply.

    Give a construct its markers just as the model's template writes them. The grammar asks for that text.
    The parser takes any whitespace around words and tokens, and closers that are left out.
    """

    schemas: ToolSchemas | None = None

    def build(self, root: Part) -> Arena:
        """Inside a call keys come in any order, and arguments are free if their schema cannot be compiled."""
        definition = super().build(root).definition
        nodes = [*definition.nodes]
        for index, node in _schemas_in(definition, "tool"):
            nodes[index] = evolve(node, any_order=True)
        for index, node in _schemas_in(definition, "tool_args"):
            nodes[index] = evolve(node, any_order=True, may_fail=True)
        return Arena(evolve(definition, nodes=tuple(nodes)), self.schemas)

    def span(
        self, open: Part = "", close: Part = "", *, lone_close: bool = False, calls_end_it: bool = False
    ) -> Span:
        """Reasoning or content between two markers. Without `close`, the next part of the reply ends it.

        With `lone_close`, a reply without reasoning may begin with `close`. With `calls_end_it`, the grammar
        leaves out `close` before calls, as the parser always may.
        """
        return Span(Marker(self, open), Marker(self, close), lone_close, calls_end_it)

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
        may close it. The rest says what the grammar has: the orders of calls and content, a code fence around
        a JSON answer, the markers of empty content before a required call, and how many spaces and line
        breaks may stand before a part.
        """
        if not all(isinstance(row, Calls) for row in calls):
            raise DefinitionError("the calls of a reply must be made by p.calls")
        for part, span in {"reasoning": reasoning, "content": content}.items():
            if not isinstance(span, Span | None):
                raise DefinitionError(f"the {part} of a reply must be made by p.span")
        content, joint = content or self.span(), Marker(self, between)
        if reasoning and not (reasoning.close.text or joint or content.open):
            raise DefinitionError("reasoning needs a closer, or else content needs an opener that ends it")
        if reasoning and reasoning.close.text.isspace() and not reasoning.open:
            raise DefinitionError("reasoning that only whitespace closes needs an opener")
        dropped = tuple(Marker(self, part) for part in ([stray] if isinstance(stray, Part | None) else stray))
        opener = None if preamble is None else Marker(self, preamble)
        flags = calls_after_content, calls_before_content, fenced_json, keeps_empty_content
        last, first = Marker(self, end), Marker(self, header)
        return Reply(calls, reasoning, content, joint, opener, dropped, last, *flags, first, padding)


class TurnBuilder(ChatBuilder):
    """For a definition from tags alone: its text and its input also end before a last stop string."""

    def __init__(self, mends: bool, stop: Iterable[str]) -> None:
        super().__init__(mends)
        self._stops = [self.literal(text.strip()) + self.pad() for text in stop if text.strip()]

    def end(self) -> Parser:
        return self.tolerate(self.choice(*self._stops)) + super().end() if self._stops else super().end()

    def until_one_of(self, delimiters: Iterable[Part], *, padding: str = "") -> Parser:
        ends = [self.parse_only(stop + self.add(n.End())) for stop in self._stops]
        return super().until_one_of(
            [*([delimiters] if isinstance(delimiters, Part) else delimiters), *ends], padding=padding
        )


def _schemas_in(definition: n.Definition, tag: str) -> Iterator[tuple[int, n.Schema]]:
    nodes = definition.nodes
    pending = [index for index, node in enumerate(nodes) if isinstance(node, n.Tag) and node.tag == tag]
    seen = set(pending)
    while pending:
        if isinstance(node := nodes[index := pending.pop()], n.Schema):
            yield index, node
        else:
            pending += (fresh := set(definition.inside(index)) - seen)
            seen |= fresh
