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
        chat_formats.register(ChatFormat("qwen3", define))
    with pytest.raises(peg.Error, match="takes a ChatFormat, not function"):
        chat_formats.register(define)
