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


@in_every_format
def test_a_sound_reply_is_the_same_in_both_modes(name):
    plain, mending = (chat_formats.get(name).parser(TOOLS, mend=mend) for mend in (False, True))
    message = read(mending, REPLIES[name], in_grammar=True)
    assert (message, message.notes) == (plain.parse(REPLIES[name], id_seed=1), [])


@in_every_format
def test_a_string_streams_while_mending(name):
    stream = chat_formats.get(name).parser(TOOLS, mend=True).stream()
    deltas = stream.feed(REPLIES[name].partition("Oslo")[0] + "Bergen")
    assert stream.message.unfinished_call is None or deltas[-1].arguments.endswith("Bergen")
    assert (stream.message.unfinished_call is None) == (name == "mistral-nemo")  # Its id comes last.


@in_every_format
def test_a_cut_reply_is_never_mended_into_a_call(name):
    parser, reply = chat_formats.get(name).parser(TOOLS, mend=True), REPLIES[name]
    for end in range(reply.index("3", reply.index("days")) + 2):
        # Only the end of the turn closes a call of Beam's, so its caller must say that a reply was cut.
        assert not parser.parse(reply[:end], truncated=name == "beam").tool_calls, reply[:end]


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


def test_an_opener_that_is_only_mentioned_ends_no_value():
    value = "Use <parameter=days> here"
    message = read(
        chat_formats.get("qwen3.5").parser(TOOLS, mend=True), REPLIES["qwen3.5"].replace("Oslo", value)
    )
    assert calls_of(message) == [("forecast", {"city": value, "days": 3})]


@in_both_modes
def test_a_call_in_the_middle_of_a_channel_is_a_draft(mend):
    draft = "Try <|channel|>commentary to=functions.clock<|message|>{} no."
    message = read(
        chat_formats.get("gpt-oss").parser(TOOLS, mend=mend), REPLIES["gpt-oss"].replace("Rain?", draft)
    )
    assert (message.reasoning, calls_of(message)) == (draft, [MEANT])
