"""A call inside reasoning, a fence or backticks that later close is text."""

import pytest

import chat_formats
from tests.support.promises import calls_of, kinds_of, read
from tests.support.replies import REPLIES, TOOLS
from tests.support.slow import slow_except

CLOCK = '<tool_call>\n{"name": "clock", "arguments": {}}\n</tool_call>'
OSLO = '<tool_call>\n{"name": "forecast", "arguments": {"city": "Oslo"}}\n</tool_call>'
QWEN = chat_formats.get("qwen3")

both_modes = pytest.mark.parametrize("mend", [False, True])


@both_modes
@pytest.mark.parametrize(
    "text",
    [
        f"Like so:\n```\n{CLOCK}\n```\nSee?",
        f"Like so:\n```xml\n{CLOCK}\n{OSLO}\n```\nSee?",
        f"Like so:\n~~~\n{CLOCK}\n~~~\nSee?",
        f"Like so:\n````\n```\na\n```\n{CLOCK}\n````\nSee?",
        f"Write `{CLOCK}` for that.",
        f"Write ``a ` {CLOCK}`` for that.",
    ],
)
def test_a_call_in_code_stays_text(text, mend):
    message = read(QWEN.parser(TOOLS, mend=mend), text)
    assert (message.content, message.tool_calls, message.status) == (text, [], "complete")
    assert {(note.kind, note.call) for note in message.notes} == {("quotation", None)}


@both_modes
@pytest.mark.parametrize(
    ("thought", "answer", "calls"),
    [
        (f"Maybe\n{OSLO}\nNo.", "Hi", []),
        (f"Maybe\n{OSLO}", "Hi", []),
        (f"Maybe\n{OSLO}\nNo.", CLOCK, [("clock", {})]),
        ('Maybe <tool_call>{"name": "forecast", oops', CLOCK, [("clock", {})]),
    ],
)
def test_a_draft_stays_reasoning(thought, answer, calls, mend):
    message = read(QWEN.parser(TOOLS, mend=mend), f"<think>\n{thought}\n</think>\n\n{answer}")
    assert (message.reasoning, calls_of(message), message.status) == (thought, calls, "complete")
    assert kinds_of(message) == ["quotation"]


@both_modes
@pytest.mark.parametrize(
    ("text", "reasoning", "content"),
    [
        pytest.param(f"<think>a\n{CLOCK}", "a", "", id="open reasoning"),
        pytest.param(f"a\n```\n{CLOCK}", "", "a\n```", id="open fence"),
        pytest.param(f"a ` b\n{CLOCK}", "", "a ` b", id="open backtick"),
        pytest.param(f"a ` b\n\n{CLOCK}\nc ` d", "", "a ` b\n\nc ` d", id="a blank line ends backticks"),
        pytest.param(f"```\na\n```\n{CLOCK}\n```\nb\n```", "", "```\na\n```\n\n```\nb\n```", id="between"),
        pytest.param(f"<think>a\n{CLOCK}\n</think>\n", "a", "", id="it ends the reasoning and the reply"),
        pytest.param(f"```xml\n{CLOCK}\n```", "", "", id="nothing but a fenced call"),
    ],
)
def test_a_call_that_is_no_quotation(text, reasoning, content, mend):
    message = read(QWEN.parser(TOOLS, mend=mend), text)
    assert (message.reasoning, message.content, calls_of(message)) == (reasoning, content, [("clock", {})])


@pytest.mark.parametrize(("opener", "closer"), [("<think>", "</think>b"), ("a\n```\n", "```"), ("a `", "`")])
def test_a_closer_inside_a_value_closes_nothing(opener, closer):
    message = read(QWEN.parser(TOOLS), opener + OSLO.replace("Oslo", closer))
    assert calls_of(message) == [("forecast", {"city": closer})]


@both_modes
@pytest.mark.parametrize("opener", ["<think>a\n", "a\n```\n", "a `"])
def test_a_span_that_was_cut_off_might_have_closed(opener, mend):
    message = QWEN.parser(TOOLS, mend=mend).parse(opener + CLOCK, truncated=True)
    assert (message.tool_calls, message.status) == ([], "truncated")
    assert (message.reasoning + message.content).endswith(CLOCK)


def test_a_stream_holds_a_call_until_its_span_closes():
    stream = QWEN.parser(TOOLS).stream()
    assert "".join(delta.content for delta in stream.feed(f"So:\n```\n{CLOCK}")).strip() == "So:\n```"
    deltas = stream.feed("\n```\nSee?")
    assert "".join(delta.content for delta in deltas).endswith(f"{CLOCK}\n```\nSee?")


@pytest.mark.parametrize(
    "name", slow_except(["hermes", "qwen3-coder", "mistral-small", "deepseek-v4"], "qwen3-coder")
)
def test_other_syntaxes_are_quoted_alike(name):
    text = f"Like so:\n```\n{REPLIES[name]}\n```\nSee?"
    message = read(chat_formats.get(name).parser(TOOLS), text)
    assert (message.content, message.tool_calls, kinds_of(message)) == (text, [], ["quotation"])


@both_modes
def test_with_an_empty_list_of_tools_a_call_is_text(mend):
    message = read(QWEN.parser([], mend=mend), f"a\n{CLOCK}")
    assert (message.content, message.tool_calls) == (f"a\n{CLOCK}", [])


@both_modes
@pytest.mark.parametrize(
    ("name", "text", "accepted"),
    [
        ("hermes", "Calls begin with `<tool_call>`, you see.", True),
        ("hermes", f"Calls begin with `<tool_call>`, like this one.\n{OSLO}", True),
        ("hermes", OSLO.replace('"Oslo"', "1"), False),
        ("qwen3.5", "What is `<tool_call>` for?\n</think>\n\nFor calls.", True),
        ("hermes", f"Run\n```\nls\n```\n{OSLO}", True),
        ("hermes", "Run\n```\n" + OSLO.replace('"Oslo"', "1"), False),
        ("hermes", "One ` alone.\n\n" + CLOCK.replace("clock", "watch"), False),
    ],
)
def test_the_grammar_lets_a_marker_be_quoted_but_no_call_be_invalid(name, text, accepted, mend):
    parser = chat_formats.get(name).parser(TOOLS, mend=mend)
    assert parser.grammar().accepts(text) == accepted
    assert len(read(parser, text).tool_calls) == text.count("</tool_call>")
