"""Calls that end a reply without the format's markers: bare, fenced, wrapped or in another syntax."""

from functools import cached_property

from chat_formats.combinators.json_call import bare_call
from chat_formats.combinators.landmarks import Landmarks
from chat_formats.combinators.markers import all_but, leads
from chat_formats.combinators.tags import CLOSER
from chat_formats.notes import NoteKind
from peg import Parser
from peg.dialect import PYTHON

_MOST_WRAPPERS = 3


class Unmarked(Landmarks):
    @cached_property
    def _fence(self) -> Parser:
        return self._p.chars("[`~]", 3, 8) + self._p.chars(r"[\w+-]", 0, 20)

    @cached_property
    def _fenced_calls(self) -> Parser:
        """A fence that holds nothing but calls, and ends the reply."""
        p = self._p
        calls = p.one_or_more(self._marked_calls)
        return self._held(self._space + self._fence + calls + self._space + p.chars("[`~]", 3))

    def _held(self, calls: Parser) -> Parser:
        whole = calls + self._nothing_more
        return self._p.peek(whole) + whole

    @cached_property
    def _own_leads(self) -> Parser:
        found = (lead for calls in self._read if calls.marked for lead in leads(calls.opening))
        return self._p.choice(*filter(None, found))

    @cached_property
    def _tag(self) -> Parser:
        p = self._p
        spelled = "<" + all_but(p, "<>\r\n", 1, 40) + ">" | "[" + p.chars("[A-Z_/]", 4, 40) + "]"
        return p.choice(spelled, self._own_leads, p.ref(CLOSER))

    @cached_property
    def _wrappers(self) -> Parser:
        p = self._p
        is_call = p.choice(*self._heads, "<function=", "<invoke ")
        return p.repeat(p.negate(is_call) + (self._fence | self._tag) + p.pad(), 0, _MOST_WRAPPERS)

    @cached_property
    def _maybe_unmarked(self) -> list[Parser]:
        """Beginnings for a search to stop at. They are few enough in prose to be tried one by one."""
        p, gap = self._p, self._p.pad()
        name = p.chars(r"[\w.-]", 1, 64) + gap + p.chars(r"[({<\[]", 1, 1)
        call = p.choice("{" + gap + p.chars("[\"']", 1, 1), "<function=", "<invoke ")
        listed = "[" + gap + (call | name)
        own_line = p.choice(self._fence + gap + p.choice(self._tag, call, listed), self._tag, call, listed)
        return ["\n" + p.chars("[ ]", 0, 8) + own_line, self._own_leads]

    @cached_property
    def _unmarked_calls(self) -> Parser:
        p, row = self._p, self._unmarked_row
        whole = self._held(row + p.zero_or_more(self._marked_calls | row))
        return p.rule("unmarked-calls", whole | p.note(NoteKind.MENDED_UNMARKED) + self._fenced_calls)

    @cached_property
    def _unmarked_row(self) -> Parser:
        p, space = self._p, self._space
        name = p.name() + p.offered()
        anywhere, python = bare_call(p) | self._tag_call(name), self._python_call(name)
        calls = self._several(anywhere) | "[" + self._several(anywhere | python) + space + "]"
        # A call that begins with its name could be prose, were it not for a tag before it.
        named = p.negate(self._fence) + self._wrappers + self._several(self._named_call(name) | python)
        wrapped = p.peek(self._fence | self._tag) + (self._wrappers + calls | named) + self._unwrapping
        return p.rule("unmarked-row", space + (wrapped | calls))

    @cached_property
    def _unwrapping(self) -> Parser:
        p = self._p
        tag = "<" + p.peek(p.chars("[/|｜]", 1, 1)) + all_but(p, "<>\r\n", 1, 40) + ">"
        closer = p.negate(self._turn_end) + p.choice(p.chars("[`~]", 3), tag, p.ref(CLOSER))
        return p.repeat(self._space + closer, 0, _MOST_WRAPPERS)

    def _several(self, call: Parser) -> Parser:
        p = self._p
        separator = p.optional(p.pad() + p.chars("[,;]", 1, 1))
        return p.one_or_more(self._space + p.note(NoteKind.MENDED_UNMARKED) + call + separator)

    def _tag_call(self, name: Parser) -> Parser:
        p = self._p
        qwen = p.tag_arguments("<parameter=", ">\n", "\n</parameter>", end="</function>")
        invoke = p.tag_arguments('<parameter name="', '">', "</parameter>", end="</invoke>")
        return (
            p.call("<function=" + name + ">", qwen).parser
            | p.call('<invoke name="' + name + '">', invoke).parser
        )

    def _named_call(self, name: Parser) -> Parser:
        p, gap = self._p, self._p.pad()
        mistral = (
            p.optional("[CALL_ID]" + p.chars(r"[\w-]", 1, 64)) + p.optional("[ARGS]") + gap + p.peek("{")
        )
        glm = p.tag_arguments("<arg_key>", "</arg_key>\n<arg_value>", "</arg_value>", end="</tool_call>")
        return p.tool(name + mistral + p.json_arguments()) | p.tool(name + gap + glm)

    def _python_call(self, name: Parser) -> Parser:
        p, gap = self._p, self._p.pad()
        keyword = (
            p.tool_arg_name(p.chars(r"[\w]")) + gap + "=" + gap + p.tool_arg_value(p.values(PYTHON).value)
        )
        return p.tool(
            name + "(" + p.zero_or_more(self._space + keyword + gap + p.optional(",")) + self._space + ")"
        )
