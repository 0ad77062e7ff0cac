"""The streams of the plug-ins, which need no server."""

import pytest

import chat_formats
from chat_formats.adapters.broken_calls import content_of, reasoning_of
from chat_formats.adapters.relays import ReasoningRelay, ReplyRelay, split_reasoning
from tests.support.replies import ARGUMENTS, REPLIES, SAID, THOUGHT, TOOLS
from tests.support.slow import in_every_format

CALL = REPLIES["hermes"][REPLIES["hermes"].index("<tool_call>") :]


def relayed(relay, chunks):
    return [delta for chunk in chunks for delta in relay.feed(chunk)] + relay.finish()


def texts(deltas):
    return "".join(delta.reasoning for delta in deltas), "".join(delta.content for delta in deltas)


def calls(deltas):
    return [(delta.index, delta.name, delta.arguments) for delta in deltas if delta.index is not None]


@in_every_format
def test_wherever_a_reply_is_cut_its_stream_has_what_the_whole_response_has(name):
    parser, reply = chat_formats.get(name).parser(TOOLS, mend=True), REPLIES[name]
    for text in (reply[:end] for end in range(len(reply) + 1)):
        message, deltas = parser.parse(text), relayed(ReplyRelay(parser), [text[:-9], *text[-9:]])
        assert texts(deltas) == (reasoning_of(message, text), content_of(message, text))
        assert calls(deltas) == [(n, call.name, call.arguments) for n, call in enumerate(message.tool_calls)]


@in_every_format
def test_wherever_a_reply_is_cut_its_reasoning_is_split_off_with_its_markers(name):
    chat_format, reply = chat_formats.get(name), REPLIES[name]
    parser, answer_parser = chat_format.parser(), chat_format.parser(start="answer")
    for text in (reply[:end] for end in range(len(reply) + 1)):
        message, relay = parser.parse(text), ReasoningRelay(parser, chat_format)
        thought, rest = split_reasoning(message, text, chat_format)
        assert texts(relayed(relay, [text[:-9], *text[-9:]])) == (thought, rest)
        assert thought == reasoning_of(message, text)
        assert content_of(answer_parser.parse(rest), rest).strip() == content_of(message, text).strip()


@in_every_format
def test_mending_finishes_no_call_that_is_cut_off_in_its_head(name):
    plain, mending = (chat_formats.get(name).parser(TOOLS, mend=mend) for mend in (False, True))
    for text in (REPLIES[name][:end] for end in range(REPLIES[name].index("city"))):
        assert len(mending.parse(text).tool_calls) == len(plain.parse(text).tool_calls)


@pytest.mark.parametrize("thought", ["If a <", "Hm.\n</thi", 'Hm.\n<tool_call>\n{"na'])
def test_reasoning_that_is_cut_off_keeps_its_end(thought):
    chat_format, reply = chat_formats.get("qwen3"), f"<think>{thought}"
    parser = chat_format.parser(TOOLS)
    for relay in (ReplyRelay(parser), ReasoningRelay(parser, chat_format)):
        assert texts(relayed(relay, reply)) == (thought, "")


def test_a_marker_that_is_cut_off_after_reasoning_is_no_part_of_it():
    reply = "<think>Hm.</think><tool_ca"
    message = chat_formats.get("qwen3").parser(TOOLS).parse(reply, truncated=True)
    assert (reasoning_of(message, reply), content_of(message, reply)) == ("Hm.", "<tool_ca")


def test_a_call_is_sent_as_soon_as_it_is_whole():
    relay = ReplyRelay(chat_formats.get("hermes").parser(TOOLS))
    assert not relay.feed(CALL[: CALL.index("Oslo")])
    assert calls(relay.feed(CALL[CALL.index("Oslo") :])) == [(0, "forecast", ARGUMENTS)]


def test_a_broken_call_leaves_no_gap_in_the_numbers():
    broken = CALL.replace('"Oslo"', '"Oslo" ! ')
    deltas = relayed(ReplyRelay(chat_formats.get("hermes").parser(TOOLS)), f"{broken}\n{CALL}")
    assert (calls(deltas), texts(deltas)) == ([(0, "forecast", ARGUMENTS)], ("", broken))


@pytest.mark.parametrize(("setting", "streams"), [("", False), ("0", False), ("off", False), ("1", True)])
def test_the_operator_may_have_arguments_streamed(setting, streams, monkeypatch):
    monkeypatch.setenv("PEG_STREAM_ARGUMENTS", setting)
    pieces = calls(relayed(ReplyRelay(chat_formats.get("hermes").parser(TOOLS)), CALL))
    assert ("".join(arguments for *_, arguments in pieces), len(pieces) > 1) == (ARGUMENTS, streams)


@pytest.mark.parametrize("pieces", [list, lambda text: [text]])
@pytest.mark.parametrize(
    ("reply", "thought", "rest"),
    [
        (f"<think>\n{THOUGHT}\n</think>\n\n{SAID}\n{CALL}", THOUGHT, f"{SAID}\n{CALL}"),
        (f"<think>\n{THOUGHT}\n{CALL}", THOUGHT, CALL),
        (f"<think>\n\n</think>\n\n{CALL}", "", CALL),
        (f"<think>{THOUGHT}", THOUGHT, ""),
        (f"<think>\n{CALL}", "", CALL),
        ("<think>", "", ""),
        (SAID, "", SAID),
    ],
)
def test_what_follows_reasoning_is_handed_on_as_it_was_written(reply, thought, rest, pieces):
    chat_format = chat_formats.get("qwen3")
    parser = chat_format.parser()
    assert texts(relayed(ReasoningRelay(parser, chat_format), pieces(reply))) == (thought, rest)
    assert split_reasoning(parser.parse(reply), reply, chat_format) == (thought, rest)
