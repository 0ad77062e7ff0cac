"""Applies a request to a format, which gives the definition of a parser and of its grammar.

A format's function never sees the request, so it cannot forget an option. `assemble` builds these objects
from its `Reply`, each from those above it:

| object | in | gives |
|---|---|---|
| `Delimiters` | `delimiters` | all that can end a text |
| `CallRows` | `rows` | rows of calls, with their lazy triggers |
| `UnmarkedCalls` | `repairs.unmarked` | calls that lack their markers, for a parser that mends |
| `FreeText` | `free_text`, `quotations` | text up to a delimiter, in which calls may be quoted |
| `ContentBlock`, `ReasoningBlock` | `content`, `reasoning` | those two parts of a reply |
| `ParserOrder`, `GrammarOrder` | `orders` | the orders in which content and calls are read and written |
"""

from chat_formats.combinators.builder import ChatBuilder
from chat_formats.combinators.content import ContentBlock
from chat_formats.combinators.delimiters import Delimiters
from chat_formats.combinators.free_text import FreeText
from chat_formats.combinators.orders import GrammarOrder, ParserOrder
from chat_formats.combinators.primitives import unread, unwritten
from chat_formats.combinators.reasoning import ReasoningBlock
from chat_formats.combinators.repairs.unmarked import UnmarkedCalls
from chat_formats.combinators.reply import Reply
from chat_formats.combinators.rows import CallRows
from chat_formats.combinators.surroundings import define_surroundings
from chat_formats.errors import RequestError
from chat_formats.request import RequestShape, Start
from peg import Parser
from peg.parsing.program import RESUME


def assemble(p: ChatBuilder, reply: Reply, shape: RequestShape) -> Parser:
    """The root of the definition for all requests of this shape: header, reasoning, answer and end."""
    if shape.budget is not None and not reply.reasoning:
        raise RequestError("this format has no reasoning, so it has no end marker for a reasoning budget")
    delimiters = Delimiters(p, reply, shape)
    define_surroundings(p, reply, delimiters.stop)
    rows = CallRows(p, reply, shape, delimiters)
    # With a response format, unmarked JSON is the answer and not a call.
    rescues = p.mends and rows.readable and not shape.answer
    unmarked = UnmarkedCalls(p, delimiters, rows, shape.parallel) if rescues else None
    text = FreeText(p, reply, shape, delimiters, rows, unmarked)
    content = ContentBlock(p, reply, shape, delimiters, text, unmarked)
    reasoning = ReasoningBlock(p, reply, shape, delimiters, rows, text) if reply.reasoning else None
    parser_order = ParserOrder(p, reply, shape.start, delimiters, rows, unmarked, content, reasoning)
    grammar_order = GrammarOrder(p, reply, shape, delimiters, rows, content)

    whole = p.rule("answer", p.lenient(parser=parser_order.answer(), grammar=grammar_order.answer()))
    if reply.end.text:
        whole += unread(p, grammar_order.end())
    if reasoning and (shape.start is Start.REPLY or shape.start.in_reasoning):
        whole = reasoning.before(whole)
    if reply.header and shape.start is Start.REPLY:
        whole = p.optional(delimiters.padding + reply.header.spaced) + whole

    ending = unwritten(p.end() | delimiters.turn_end)
    if rows.readable:
        # After a broken call, parsing restarts at this rule. The empty choice never matches, so it keeps
        # the rule in the definition without letting an ordinary parse come to it.
        ending |= p.parse_only(p.choice() + p.rule(RESUME, parser_order.after_broken_call() + ending))
    return whole + ending
