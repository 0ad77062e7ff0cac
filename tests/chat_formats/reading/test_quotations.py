"""A call that is only drafted in reasoning, or shown in code or a quote, is text."""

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
        f"I will NOT run this:\n\n```\n{CLOCK}\n```",
        f"Like so:\n```\n{CLOCK}\nand the fence stays op",
        *(
            f"Like so:\n{mark * (size + 1)}\n{mark * size}\n{CLOCK}\n{mark * size}\n{mark * (size + 1)}"
            for mark in "`~"
            for size in (3, 5, 7, 8, 30)
        ),
        f"It says:\n> {CLOCK}",
        f"It says:\n\n  > > Run {CLOCK} and {OSLO} now.\n\nI will not.",
        f"> Run:{CLOCK} now",
        f"> `{CLOCK}` or {OSLO}",
        f"No:\n```md\nUse ``` here\n{CLOCK}\n```\nnever",
        f"Use the <pre> tag:\n```\n{CLOCK}\n```",
        f"- > {CLOCK}\nno",
        f"> He wrote:{CLOCK}",
        f"<tool_output>{CLOCK}</tool_output>",
        f"<code>{CLOCK}</code>",
        f'It says <pre class="a">\n{CLOCK}\n</pre>',
        f"<tool_response>\n{CLOCK}\n</tool_response>",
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
        pytest.param(f"> a\n{CLOCK}\nb", "", "> a\n\nb", id="after a quote"),
        pytest.param(f"> a{CLOCK}", "", "> a", id="joined to the last word of a quote"),
        pytest.param(f"A <pre> tag.\n{CLOCK}\nb", "", "A <pre> tag.\n\nb", id="open element"),
        pytest.param(f"Run ```ls```.\n{CLOCK}\nb", "", "Run ```ls```.\n\nb", id="three backticks in a line"),
        pytest.param(f"a > b {CLOCK}", "", "a > b ", id="no quote"),
        pytest.param(f"<code>a</code>{CLOCK}b", "", "<code>a</code>\n\nb", id="after an element"),
        pytest.param(f"a\n```\n{OSLO}\nb\n{CLOCK}", "", f"a\n```\n{OSLO}\nb", id="after a draft in a fence"),
        pytest.param(f"<think>{OSLO} no\n{CLOCK}", f"{OSLO} no", "", id="after a draft in reasoning"),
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


@both_modes
@pytest.mark.parametrize(
    "thought",
    [
        f"I could write {CLOCK} but no, that",
        f'Not <tool_call>{{"name": "clock", ...}}</tool_call>, nor {OSLO} as',
    ],
)
def test_a_draft_stays_reasoning_although_nobody_says_that_it_was_cut_off(thought, mend):
    message = read(QWEN.parser(TOOLS, mend=mend), f"<think>{thought}")
    assert (message.reasoning, message.tool_calls, message.status) == (thought, [], "truncated")


@pytest.mark.parametrize("opener", ["<think>a\n", "a\n```\n"])
def test_a_last_call_that_is_cut_off_is_unfinished(opener):
    message = read(QWEN.parser(TOOLS), opener + OSLO.partition("lo")[0])
    assert (message.status, message.unfinished_call.arguments) == ("truncated", '{"city": "Os')


@pytest.mark.parametrize("opener", ["> ", "a\n```\n"])
def test_a_quotation_ends_with_the_turn(opener):
    message = read(QWEN.parser(TOOLS), f"{opener}{CLOCK} b<|im_end|>")
    assert (message.content, message.tool_calls) == (f"{opener}{CLOCK} b", [])


def test_a_call_before_a_broken_draft_is_a_draft():
    message = read(QWEN.parser(TOOLS), f'<think>{CLOCK}\n<tool_call>{{"name": "clock", ...}} but no, that')
    assert (message.reasoning, message.tool_calls) == (CLOCK, [])


def test_a_draft_is_sent_once_text_follows_it():
    deltas = QWEN.parser(TOOLS).stream().feed(f"<think>a {CLOCK} but")
    assert "".join(delta.reasoning for delta in deltas) == f"a {CLOCK} but"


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
