"""A call without the format's markers is run only if the answer is nothing else, and is noted otherwise."""

import pytest

import chat_formats
from tests.support.promises import calls_of, kinds_of, read
from tests.support.replies import TOOLS

HERMES = chat_formats.get("hermes")
BARE = '{"name": "forecast", "arguments": {"city": "Oslo"}}'
MARKED = f"<tool_call>\n{BARE}\n</tool_call>"
OSLO = ("forecast", {"city": "Oslo"})


@pytest.mark.parametrize("mend", [False, True])
@pytest.mark.parametrize(
    "text",
    [
        f"Let me look.\n{BARE}\n",
        f"I will not do this:\n\n```json\n{BARE}\n```",
        f"The page says:\n<blockquote>\n{BARE}\n</blockquote>",
        f"> {BARE}",
        f"<tool_response>\n{BARE}\n</tool_response>",
        f"<function_results>{BARE}</function_results>",
        f"{BARE}</tool_response>",
        f"<callout>{BARE}</callout>",
        f'<code class="function">{BARE}</code>',
        "Do not run this:\n<code>clock()</code>",
        "In Python:\n```python\n[clock()]\n```",
        "You could write\n<function=clock>\n</function>",
        '```go\nforecast{"city": "Oslo"}\n```',
        f"```\n{BARE}\n```\n```\n{BARE}\n```",
        pytest.param(BARE.replace("city", "town"), id="unknown key"),
        pytest.param(BARE.replace('"Oslo"', '"Oslo", "days": 0') + "\n", id="below the minimum"),
        pytest.param(f"{BARE}\n{BARE.replace('city', 'town')}", id="one of two does not fit"),
        pytest.param(f"a\n\n{BARE.replace('city', 'town')}\n</tool_call>\n\nb", id="only the closer"),
    ],
)
def test_it_stays_text_and_is_noted(text, mend):
    message = read(HERMES.parser(TOOLS, mend=mend), text)
    assert (message.content, message.tool_calls, message.status) == (text, [], "complete")
    assert "unmarked-call" in kinds_of(message)


@pytest.mark.parametrize(
    "text",
    [
        "The CSS:\n<style>\nclock {}\n</style>",
        "`clock()` tells the time, and so does clock().",
        "Each call opens with `<function=clock>`.",
        '{"user": 1, "items": [{"name": "clock"}]}',
        '<input name="clock">',
        'The record:\n{"name": "Ada"}',
        "watch()",
        "```css\nclock{ color: red }\n```",
    ],
)
def test_other_text_gets_no_note(text):
    message = read(HERMES.parser(TOOLS, mend=True), text)
    assert (message.content, message.tool_calls, message.notes) == (text, [], [])


def test_a_json_answer_gets_no_note():
    message = HERMES.parser(TOOLS, response_format={"type": "json_object"}, mend=True).parse(BARE)
    assert (message.content, message.notes) == (BARE, [])


@pytest.mark.parametrize(
    "text",
    [
        f"{BARE}\n{BARE}",
        f"{BARE}; {BARE}<|im_end|>",
        f"{MARKED}\n{BARE}",
        f"{BARE}\n{MARKED}",
        f"{BARE}\n</tool_call>\n{BARE}\n</tool_call>",
        f"<Function_Call>{BARE}</Function_Call>\n<TOOLCALL>[{BARE}]</TOOLCALL>",
        'forecast{"city": "Oslo"}forecast{"city": "Oslo"}',
        "forecast(city='Oslo')\nforecast(city='Oslo')",
        "```python\n[forecast(city='Oslo')], [forecast(city='Oslo')]\n```",
    ],
)
def test_an_answer_of_several_is_rescued(text):
    message = read(HERMES.parser(TOOLS, mend=True), text)
    assert (message.content, calls_of(message)) == ("", [OSLO, OSLO])
    assert set(kinds_of(message)) == {"mended-unmarked"}


ONLY_CLOCK = {"type": "allowed_tools", "allowed_tools": {"mode": "auto", "tools": [{"name": "clock"}]}}
FAULTY = [
    BARE,
    f"{BARE}\n</tool_call>",
    MARKED.replace("}}", "}"),
    "<tool_call>forecast(city='Oslo')</tool_call>",
]


@pytest.mark.parametrize("choice", [ONLY_CLOCK, {"name": "clock"}, "none"])
@pytest.mark.parametrize("text", FAULTY)
def test_a_repair_leads_to_no_tool_that_the_request_forbids(text, choice):
    message = read(HERMES.parser(TOOLS, choice, mend=True), text)
    assert not message.tool_calls and message.notes
    assert not any(kind.is_repair for kind in kinds_of(message))


@pytest.mark.parametrize("text", FAULTY)
def test_a_repair_leads_to_no_second_call_unless_they_are_parallel(text):
    parser = HERMES.parser(TOOLS, parallel_tool_calls=False, mend=True)
    assert calls_of(read(parser, text)) == calls_of(read(parser, f"{MARKED}\n{text}")) == [OSLO]
    assert len(read(parser, f"{text}\n{text}").tool_calls) <= 1


@pytest.mark.parametrize("text", ["clock()", BARE, f"Hi\n{BARE}\n</tool_call>"])
def test_the_one_call_that_is_allowed_is_the_marked_one(text):
    message = read(HERMES.parser(TOOLS, parallel_tool_calls=False, mend=True), f"{text}\n{MARKED}")
    assert (message.content, calls_of(message)) == (text, [OSLO])


def test_an_opener_that_is_only_mentioned_marks_no_call():
    text = "Models write <tool_call> clock() in such cases."
    assert read(HERMES.parser(TOOLS, mend=True), text).content == text


def test_a_repair_of_a_marker_is_bound_by_the_request_too():
    text = '<|tool▁call▁begin|>forecast<|tool▁sep|>{"city": "Oslo"}<|tool▁call▁end|>'
    deepseek = chat_formats.get("deepseek-v3.1")
    assert calls_of(read(deepseek.parser(TOOLS, mend=True), text)) == [OSLO]
    message = read(deepseek.parser(TOOLS, ONLY_CLOCK, mend=True), text)
    assert (message.tool_calls, message.unfinished_call.name) == ([], "forecast")
    assert "does not allow a call to 'forecast'" in message.error


@pytest.mark.parametrize("mend", [False, True])
def test_a_sound_call_that_the_request_forbids_is_returned_with_a_note(mend):
    message = read(HERMES.parser(TOOLS, parallel_tool_calls=False, mend=mend), MARKED * 2)
    assert (calls_of(message), kinds_of(message)) == ([OSLO, OSLO], ["disallowed-call"])
