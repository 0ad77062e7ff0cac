"""Whatever happens to a reply, a call that differs from the one meant carries a note."""

import json
import random
import re

import pytest

import chat_formats
from tests.support.promises import calls_of, read
from tests.support.replies import ARGUMENTS, REPLIES, TOOLS
from tests.support.slips import SLIPS, damaged

MEANT = ("forecast", json.loads(ARGUMENTS))

pytestmark = pytest.mark.parametrize("name", REPLIES)


def assert_original_or_noted(message, text):
    for call in message.tool_calls:
        if (call.name, json.loads(call.arguments)) != MEANT:
            assert message.notes or message.status != "complete", text


@pytest.mark.parametrize("mend", [False, True])
def test_a_slip_gives_the_original_call_or_a_note(name, mend):
    parser, rng = chat_formats.get(name).parser(TOOLS, mend=mend), random.Random(name)
    for slip in SLIPS:
        if text := damaged(REPLIES[name], slip, rng):
            message = read(parser, text + parser.stop[0])
            assert_original_or_noted(message, text)
            if mend:
                assert (calls_of(message), message.status) == ([MEANT], "complete"), (slip, text)


@pytest.mark.parametrize("mend", [False, True])
def test_losing_any_marker_or_bracket_gives_no_wrong_call_unmarked(name, mend):
    parser, reply = chat_formats.get(name).parser(TOOLS, mend=mend), REPLIES[name]
    for found in re.finditer(r"<[^<>]*>|\[[A-Z_/]+\]|[][{}():]", reply):
        text = reply[: found.start()] + reply[found.end() :]
        assert_original_or_noted(parser.parse(text), text)


def test_a_sound_reply_is_the_same_in_both_modes(name):
    plain, mending = (chat_formats.get(name).parser(TOOLS, mend=mend) for mend in (False, True))
    message = read(mending, REPLIES[name], in_grammar=True)
    assert (message, message.notes) == (plain.parse(REPLIES[name], id_seed=1), [])


def test_a_string_streams_while_mending(name):
    stream = chat_formats.get(name).parser(TOOLS, mend=True).stream()
    deltas = stream.feed(REPLIES[name].partition("Oslo")[0] + "Bergen")
    assert stream.message.unfinished_call is None or deltas[-1].arguments.endswith("Bergen")
    assert (stream.message.unfinished_call is None) == (name == "mistral-nemo")  # Its id comes last.


def test_a_cut_reply_is_never_mended_into_a_call(name):
    parser, reply = chat_formats.get(name).parser(TOOLS, mend=True), REPLIES[name]
    for end in range(reply.index("3", reply.index("days")) + 2):
        assert not parser.parse(reply[:end]).tool_calls, reply[:end]
