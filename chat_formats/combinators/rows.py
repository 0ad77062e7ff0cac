"""Rows of calls as a request has them: single or parallel, and with a trigger for the lazy grammar."""

from functools import cached_property

from chat_formats.combinators.analysis import has_token
from chat_formats.combinators.builder import ChatBuilder
from chat_formats.combinators.calls import Calls
from chat_formats.combinators.delimiters import Delimiters
from chat_formats.combinators.markers import Marker
from chat_formats.combinators.primitives import blanks, unread, unwritten
from chat_formats.combinators.reply import Reply
from chat_formats.request import RequestShape
from peg import Parser
from peg.definition import nodes as n


class CallRows:
    """The parsers for a reply's rows of calls."""

    def __init__(self, p: ChatBuilder, reply: Reply, shape: RequestShape, delimiters: Delimiters) -> None:
        self._p = p
        self._reply = reply
        self._shape = shape
        self._delimiters = delimiters
        self.readable = delimiters.readable
        """The rows that the parser reads."""
        self.writable = [calls for calls in reply.calls if shape.may_call and not calls.parse_only]
        """The rows that the grammar has."""

    def row(self, calls: Calls) -> Parser:
        """One row. A marked one is a trigger rule.

        Its trigger is the trigger prefix, if that stands first in the row and in no other part's marker.
        Otherwise the trigger is the whole head.
        """
        own_prefixes = tuple(filter(self.is_only_in_calls, calls.announcements))
        prefix_triggers = calls.marked and all(text.startswith(own_prefixes) for text in calls.openers)
        row = row_of(self._p, calls, parallel=self._shape.parallel, head_is_trigger=not prefix_triggers)
        return self.trigger_rule("calls", calls, row) if calls.marked else row

    def trigger_rule(self, name: str, calls: Calls, row: Parser) -> Parser:
        """Makes a rule of a row. It is a trigger if the request leaves the text before it free."""
        p, reply, shape = self._p, self._reply, self._shape
        is_trigger = not shape.must_call and not shape.answer and shape.budget is None
        # A lazy grammar ends with this rule, so the rule itself must allow the marker that ends the reply.
        if is_trigger and has_token(reply.end.whole) and not reply.calls_before_content:
            row += unread(p, p.optional(reply.end.whole))
        place = reply.calls.index(calls)
        return p.rule(f"{name}-{place + 1}" if place else name, row, trigger=is_trigger)

    def is_only_in_calls(self, text: str) -> bool:
        """Whether this text is in no stop string, and in no marker of the reply's other parts."""
        others = [*self._shape.stop, *(marker.text for marker in self._reply.frames)]
        return not any(text in other for other in others)

    @cached_property
    def marked(self) -> Parser:
        """Reads any marked row."""
        return self.spaced(*(self.row(calls) for calls in self.readable if calls.marked))

    @cached_property
    def any(self) -> Parser:
        """Reads any row, marked or not. It belongs only where a part of the reply begins."""
        return self.spaced(*map(self.row, self.readable))

    def spaced(self, *rows: Parser) -> Parser:
        """One of the rows with the whitespace before it, and the rest of the reply if that is blank."""
        return blanks(self._p) + self._p.choice(*rows) + self.blank_rest

    @cached_property
    def blank_rest(self) -> Parser:
        """Skips whitespace at the end of the reply, which would otherwise be content."""
        return self._p.optional(blanks(self._p) + self._delimiters.at_end)

    @cached_property
    def fenced(self) -> Parser:
        """A code fence that holds nothing but marked calls and ends the reply. Those are not quotations."""
        return self.as_whole_answer(in_fence(self._p, self._p.one_or_more(self.marked))) + self.blank_rest

    def as_whole_answer(self, calls: Parser) -> Parser:
        """Matches `calls` only if nothing but a closing marker follows them."""
        p, delimiters = self._p, self._delimiters
        closer = p.optional(blanks(p) + p.choice(*delimiters.dropped))
        return p.peek(calls + closer + delimiters.nothing_more) + calls


def in_fence(p: ChatBuilder, calls: Parser) -> Parser:
    """Calls in a Markdown fence, which may name a language."""
    fence = blanks(p) + p.chars("[`~]", 3)
    return fence + p.chars(r"[\w+-]", 0, 20) + calls + fence


def row_of(
    p: ChatBuilder, calls: Calls, *, parallel: bool, head_is_trigger: bool, with_opener: bool = True
) -> Parser:
    """The row's opener, its calls and its closer. Without `parallel`, only the parser takes several calls."""
    call = p.choice(*(p.add(n.Each(call.parser.index)) for call in calls.spellings))
    if not head_is_trigger:  # A trigger runs up to the first cut. Without cuts, it is the first literal.
        call = p.lenient(parser=call, grammar=p.verbatim(call))
    indent = unread(p, calls.spellings[0].opener.before)
    further = p.zero_or_more(_between_calls(p, calls.between) + indent + call)
    if not (parallel and calls.parallel):
        further = unwritten(further)
    if calls.close.text.lstrip().startswith("]"):  # An array of calls may have a last comma.
        further += p.tolerate(blanks(p) + "," + p.pad() + p.peek("]"))
    opener = calls.open.spaced + indent if calls.open and with_opener else p.eps()
    closer = Marker(p, p.sequence(calls.close.before, *calls.close.items)).as_closer()
    # Engines differ in how much of the whitespace before the end of a turn they leave to the model.
    last_space = unread(p, p.optional(calls.close.after or "\n"))
    return opener + call + further + closer + last_space


def _between_calls(p: ChatBuilder, between: Marker) -> Parser:
    """The separator of two calls. The parser also takes a comma, a semicolon or nothing."""
    # Related models differ in the whitespace between calls, as JSON writers do after a comma.
    if between.text.strip() == ",":
        written = "," + p.space()
    elif not between.text.strip("\n"):
        written = p.chars(r"[\n]", 0, 2)
    else:
        written = between.whole
    punctuation = p.chars("[,;]", 1, 1)
    read = (between.core | punctuation if between else punctuation) + p.pad()
    return p.lenient(parser=blanks(p) + p.optional(read), grammar=written)
