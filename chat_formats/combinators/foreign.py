"""Calls in the usual syntaxes of all families, for a mending parser whose model slips into one."""

from chat_formats.combinators.builder import ChatBuilder
from chat_formats.combinators.json_call import NAME_KEYS, OTHER_ARGUMENTS_KEYS, end_of_object
from chat_formats.combinators.markers import all_but, blanks
from chat_formats.combinators.slips import quote
from chat_formats.combinators.tags import MARKUP
from chat_formats.notes import NoteKind
from peg import Parser, limits
from peg.dialect import JSON, PYTHON

_MOST_BRACKETS = 3

_BARE_ARGUMENTS_KEYS = ("arguments", "parameters", *OTHER_ARGUMENTS_KEYS)
BARE_KEYS = (*NAME_KEYS, *_BARE_ARGUMENTS_KEYS, "id", "type")
"""Those that a JSON call without markers may have."""

_ELEMENTS = (
    ("<function=", ">", "<parameter=", ">", "</function>"),
    ('<invoke name="', '">', '<parameter name="', '">', "</invoke>"),
)
"""The texts around a name, those around a key, and the call's closer."""


class ForeignCalls:
    """Each is a call to a tool that the request allows. None has a cut, so one that fails is still text."""

    def __init__(self, p: ChatBuilder) -> None:
        self._p = p
        self._name = name = p.name() + p.offered()
        gap = p.pad()
        self.evident = p.rule("foreign-call", _bare_object(p) | p.choice(*map(self._element, _ELEMENTS)))
        """A JSON object or an element, which no prose begins like."""
        first_key = "{" + gap + quote(p) + p.one_of(BARE_KEYS) + quote(p)
        self.beginning = p.choice(first_key, *(texts[0] for texts in _ELEMENTS))
        """How an evident call begins."""
        self.bare = self.evident | self._python()
        """Those that need no tag before them."""
        mistral = p.optional("[CALL_ID]" + p.chars(r"[\w-]", 1, 64)) + p.optional("[ARGS]") + gap
        mistral += p.tool_args(p._scope(p.values(JSON).object))
        glm = self._arguments("<arg_key>", "</arg_key>" + gap + "<arg_value>", "</arg_value>", "</tool_call>")
        self.any = p.rule("tagged-foreign-call", self.bare | p.tool(name + (mistral | glm)))

    def listed(self, call: Parser, most: int | None = None) -> Parser:
        """Up to `most` calls, in any brackets."""
        p, gap = self._p, self._p.pad()
        noted = blanks(p) + p.mend(p.eps(), NoteKind.MENDED_UNMARKED) + call
        openers, closers = (p.chars(brackets, 1, 1) for brackets in (r"[\[(]", r"[\])]"))
        enclosed = p.repeat(gap + openers, 0, _MOST_BRACKETS) + noted
        enclosed += p.repeat(gap + closers, 0, _MOST_BRACKETS) + p.optional(gap + p.chars("[,;]", 1, 1))
        return p.repeat(enclosed, 1, most) + p.optional(gap + "]")

    def _element(self, texts: tuple[str, ...]) -> Parser:
        before_name, after_name, before_key, after_key, end = texts
        arguments = self._arguments(before_key, self._p.literal(after_key), "</parameter>", end)
        return self._p.tool(before_name + self._name + after_name + arguments)

    def _arguments(self, before_key: str, after_key: Parser, closer: str, end: str) -> Parser:
        """A value holds no key and none of the format's markup, so that it cannot swallow a later call."""
        p, space = self._p, blanks(self._p)
        closed = p.optional("\n") + closer
        typed = p._has("typed") + space + p.tool_arg_value(p._typed(p.values(JSON))) + space + closer
        string = p.optional("\n") + p.tool_arg_string(p.until(closed | before_key | p.ref(MARKUP))) + closed
        key = p.tool_arg_name(p._key(all_but(p, '<>"\r\n', 1, limits.NAME_LENGTH)))
        argument = space + before_key + key + after_key + (typed | string)
        return p._scope(p.zero_or_more(argument)) + space + end

    def _python(self) -> Parser:
        p, gap, values = self._p, self._p.pad(), self._p.values(PYTHON)
        keyword = p.tool_arg_name(p.chars(r"[\w]")) + gap + "=" + gap + p.tool_arg_value(values.value)
        end = blanks(p) + ")"
        keywords = p.zero_or_more(blanks(p) + keyword + (gap + "," | p.peek(end)))
        return p.tool(self._name + "(" + (p._scope(p.positional(values, end)) | keywords) + end)


def _bare_object(p: ChatBuilder) -> Parser:
    """An object with an offered tool's name, arguments, and no other member but an id or a type."""
    space, values, is_unclosed = blanks(p), p.values(JSON), end_of_object(p) | p.peek("```")

    def member(keys: tuple[str, ...], value: Parser) -> Parser:
        return space + quote(p) + p.one_of(keys) + quote(p) + after_key(value)

    def after_key(value: Parser) -> Parser:
        onward = "," + space + p.negate("{") | p.peek("}") | is_unclosed
        return space + ":" + space + value + space + onward

    text = p.tool_name(p._key_in_quotes)
    name = member(NAME_KEYS, quote(p) + text + quote(p) + p.offered())
    is_schema = "{" + member(("type",), p.literal('"object"'))
    given = p.negate(is_schema) + p.tool_args(values.outer(values.object) | values.encoded_object)
    arguments = member(_BARE_ARGUMENTS_KEYS, given)
    is_extra = p.peek(member(("id", "type"), values.string | values.number))
    skipped = space + p.tag("ignored", values.string) + after_key(values.string | values.number)
    extras = p.repeat(member(("type",), quote(p) + "function" + quote(p)) | is_extra + skipped, 0, 2)
    call = "{" + extras + (name + extras + arguments | p._key(p.eps()) + arguments + extras + name) + extras
    call += "}" | p.mend(p.eps(), NoteKind.MENDED_BRACKET) + is_unclosed
    return p.tool(call | "{" + extras + member(("function",), call) + extras + "}")
