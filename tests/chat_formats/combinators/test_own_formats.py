"""Formats of a user's own."""

import pytest

import chat_formats
import peg
from chat_formats import ChatFormat
from tests.support.promises import calls_of, read
from tests.support.replies import TOOLS


def test_a_format_from_the_combinators():
    def define(p, request):
        calls = [
            p.tool(p.tool_name(tool.name) + " " + p.cut() + p.tool_args(p.schema(p.json(), tool.parameters)))
            for tool in request.allowed_tools
        ]
        return p.content(p.until("\n@")) + p.zero_or_more("\n@" + p.choice(*calls)) + p.end()

    mine = chat_formats.register(ChatFormat("At-Sign", define))
    assert chat_formats.get("at-sign") is mine and "at-sign" in chat_formats.names()
    message = read(mine.parser(tools=TOOLS), 'Hi\n@forecast {"city": "Oslo"}', in_grammar=True)
    assert (message.content, calls_of(message)) == ("Hi", [("forecast", {"city": "Oslo"})])
    with pytest.raises(peg.Error, match="already a format"):
        chat_formats.register(ChatFormat("at-sign", define))
    with pytest.raises(peg.Error, match="takes a ChatFormat, not function"):
        chat_formats.register(define)


def careless(p, request):
    """It reads only the tools of the request."""
    calls = [
        p.tool(p.tool_name(tool.name) + " " + p.cut() + p.tool_args(p.schema(p.json(), tool.parameters)))
        for tool in request.tools
    ]
    return p.content(p.until("\n@")) + p.zero_or_more("\n@" + p.choice(*calls)) + p.end()


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"tool_choice": "required"}, "tool_choice requires"),
        ({"tool_choice": "none"}, "tool_choice do not allow"),
        ({"parallel_tool_calls": False}, "parallel_tool_calls"),
        ({"response_format": {"type": "json_object"}}, "response_format"),
    ],
)
def test_check_finds_an_option_that_a_function_ignores(options, named):
    chat_format = ChatFormat("careless", careless)
    assert chat_formats.check(chat_format.parser(TOOLS), samples=20) is None
    assert named in chat_formats.check(chat_format.parser(TOOLS, **options), samples=20).detail
    assert chat_formats.check(chat_format, samples=20).promise is peg.Promise.REQUEST


@pytest.mark.parametrize(
    "tag", ["tool", "content", "tool_name", "tool_args", "tool_arg_string", "unparsed", "ignored", "mine"]
)
def test_a_tag_of_ones_own_inside_content_keeps_its_text(tag):
    def define(p, request):
        return p.content("use " + p.tag(tag, p.tag("inner", p.chars("[a-z]"))) + "!")

    parser = chat_formats.ChatFormat("own", define).parser()
    assert read(parser, "use saw!").content == "use saw!"
    assert chat_formats.check(parser, samples=10) is None


def test_a_definition_from_tags_drops_a_last_stop_string():
    parser = ChatFormat("plain", lambda p, request: p.content(p.until("@")) + p.end(), stop="<end>").parser()
    assert [read(parser, text).content for text in ("Hi<end>", "Hi<end>\n", "Hi<end>!")] == [
        "Hi",
        "Hi",
        "Hi<end>!",
    ]
    assert read(parser, "Hi<end>").status == "complete"
