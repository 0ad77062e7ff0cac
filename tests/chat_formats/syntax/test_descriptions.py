"""Formats that are made of a `Syntax`."""

import pytest

import chat_formats
import peg
from chat_formats import ChatFormat, Start
from chat_formats.syntax import ARGUMENTS, ID, NAME, Calls, JsonCall, NamedCall, Reasoning, Syntax
from tests.support.promises import read
from tests.support.replies import TOOLS

JSON_CALL = JsonCall({"name": NAME, "arguments": ARGUMENTS})


@pytest.mark.parametrize("call", [Calls(JSON_CALL, open="use "), Calls(NamedCall(("use ", NAME, " ")))])
def test_a_plain_word_in_a_description_may_stand_in_prose(call):
    parser = ChatFormat("mine", Syntax(call)).parser(TOOLS)
    assert read(parser, "We use it.", in_grammar=True).content == "We use it."
    assert all(
        "forecast" in each.value or "clock" in each.value for each in parser.grammar(lazy=True).triggers
    )


def test_a_line_break_may_close_reasoning():
    chat_format = ChatFormat("mine", Syntax(Calls(JSON_CALL, open="<do>"), Reasoning("Thought: ", "\n")))
    message = read(chat_format.parser(TOOLS), "Thought: Easy.\nYes.", in_grammar=True)
    assert (message.reasoning, message.content) == ("Easy.", "Yes.")
    assert chat_formats.check(chat_format, samples=20) is None


@pytest.mark.parametrize("call", [NamedCall(()), NamedCall(("<a>", ID)), JsonCall({}), JsonCall({"a": NAME})])
def test_a_description_that_cannot_work_is_an_error(call):
    with pytest.raises(peg.DefinitionError, match=r"head|members"):
        ChatFormat("mine", Syntax(Calls(call, open="<do>"))).parser(TOOLS)


def test_a_syntax_may_override_how_it_reads():
    class Shouting(Syntax):
        def read(self, p, request):
            return p.optional("!") + super().read(p, request)

    parser = ChatFormat("mine", Shouting(Calls(JSON_CALL, open="<tool_call>"))).parser(TOOLS)
    assert parser.parse("!Hi").content == "Hi" and parser.start is Start.REPLY
    assert "forecast" in parser.grammar().text
