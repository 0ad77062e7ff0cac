"""Whatever happens to a reply, a call that differs from the one meant carries a note."""

import json
import random
import re

import pytest

import chat_formats
from chat_formats import ChatParser
from tests.support.promises import calls_of, read
from tests.support.replies import ARGUMENTS, CORE, REPLIES, TOOLS
from tests.support.slips import SLIPS, damaged
from tests.support.slow import in_every_format

NO_EVIDENCE = {
    # Without a marker, only an object of arguments shows that it is a call.
    ("llama3", "flat arguments"),
    ("xlam", "flat arguments"),
    # Nothing else follows the last value.
    ("beam", "a value's closer is missing"),
    ("beam", "a value's closer has a space"),
}
MEANT = ("forecast", json.loads(ARGUMENTS))

in_both_modes = pytest.mark.parametrize("mend", [False, True])


def assert_original_or_noted(message, text):
    for call in message.tool_calls:
        if (call.name, json.loads(call.arguments)) != MEANT:
            assert message.notes or message.status != "complete", text


@in_both_modes
@in_every_format
def test_a_slip_gives_the_original_call_or_a_note(name, mend):
    parser, rng = chat_formats.get(name).parser(TOOLS, mend=mend), random.Random(name)
    for slip in SLIPS:
        if text := damaged(REPLIES[name], slip, rng):
            message = (read if name in CORE else ChatParser.parse)(parser, text + "".join(parser.stop[:1]))
            assert_original_or_noted(message, text)
            if mend and (name, slip) not in NO_EVIDENCE:
                assert (calls_of(message), message.status) == ([MEANT], "complete"), (slip, text)


@in_both_modes
@in_every_format
def test_losing_any_marker_or_bracket_gives_no_wrong_call_unmarked(name, mend):
    parser, reply = chat_formats.get(name).parser(TOOLS, mend=mend), REPLIES[name]
    for found in re.finditer(r"<[^<>]*>|\[[A-Z_/]+\]|[][{}():]", reply):
        text = reply[: found.start()] + reply[found.end() :]
        assert_original_or_noted(parser.parse(text), text)


@in_both_modes
@pytest.mark.parametrize("name", ["qwen3", "kimi-k2", "ministral3", "deepseek-r1", "gpt-oss"])
def test_a_string_without_its_closing_quote_does_not_take_in_the_next_call(name, mend):
    reply = REPLIES[name]
    first = reply.replace('"Oslo", "days": 3', '"Oslo')
    start = chat_formats.get(name).parser(TOOLS).parse(reply).parts[-1].start
    message = chat_formats.get(name).parser(TOOLS, mend=mend).parse(first + reply[start:])
    assert all(call == MEANT for call in calls_of(message))


@in_both_modes
@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("deepseek-v4", 'Oslo</x>\n<|DSML|parameter id="days">3'),
        ("minimax-m2", "Oslo</city>\n<days>3"),
        ("lfm2", "Oslo, days=3"),
    ],
)
def test_a_value_that_has_swallowed_an_argument_is_noted(name, value, mend):
    only_city = re.sub(r", days=3|<[^<]*days.*?parameter>", "", REPLIES[name])
    message = chat_formats.get(name).parser(TOOLS, mend=mend).parse(only_city.replace("Oslo", value))
    assert [note.kind for note in message.notes] == ["leftover-markup"]


@in_both_modes
def test_a_call_in_the_middle_of_a_channel_is_a_draft(mend):
    draft = "Try <|channel|>commentary to=functions.clock<|message|>{} no."
    message = read(
        chat_formats.get("gpt-oss").parser(TOOLS, mend=mend), REPLIES["gpt-oss"].replace("Rain?", draft)
    )
    assert (message.reasoning, calls_of(message)) == (draft, [MEANT])
