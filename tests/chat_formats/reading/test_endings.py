"""A reply that ends too early leaves no piece of a marker in its texts."""

import pytest

import chat_formats
from tests.support.promises import all_of, assert_deltas_add_up, kinds_of, read
from tests.support.replies import REPLIES, SAID, THOUGHT, TOOLS
from tests.support.slow import in_every_format


@pytest.mark.parametrize("mend", [False, True])
@in_every_format
def test_wherever_a_reply_is_cut_its_texts_are_only_shorter(name, mend):
    parser, reply = chat_formats.get(name).parser(TOOLS, mend=mend), REPLIES[name]
    # Llama's call has no marker, and until its arguments begin it could be any JSON.
    for end in range(reply.index("parameters") + 12 if name == "llama3" else 0, len(reply)):
        message = parser.parse(reply[:end], truncated=True)
        assert THOUGHT.startswith(message.reasoning.strip()), reply[:end]
        assert SAID.startswith(message.content.strip()), reply[:end]


@pytest.mark.parametrize(
    ("name", "text", "piece"),
    [
        ("kimi-k3", "a", "<|close|>"),
        ("kimi-k3", "a<|close|>think<|sep|>", "<|open|>response"),
        ("kimi-k3", "a<|close|>think<|sep|><|open|>response<|sep|>b", "<|close|>response"),
        ("muse", " to=self<|message|>a<|eom|>", "<|start|>assistant to=fo"),
        ("gpt-oss", "<|channel|>analysis<|message|>a<|end|><|start|>assistant", "<|channel|>"),
        ("qwen3", "<think>a\n", "</thi"),
        ("qwen3", "a\n", '<tool_call>\n{"na'),
    ],
)
def test_the_piece_is_unparsed_however_the_reply_came(name, text, piece):
    parser = chat_formats.get(name).parser(TOOLS)
    message = parser.parse(text + piece, truncated=True)
    assert (message.reasoning + message.content in ("a", "ab"), message.unparsed) == (True, piece)
    for _ in range(5):  # Later streams use the caches.
        stream = parser.stream()
        deltas = [delta for char in text + piece for delta in stream.feed(char)] + stream.finish(
            truncated=True
        )
        assert all_of(stream.message) == all_of(message)
        assert_deltas_add_up(deltas, message)


@pytest.mark.parametrize(("name", "opener"), [("muse", " to=user<|message|>"), ("phi4-mini", "")])
@pytest.mark.parametrize("text", ["I want to", "Take it off"])
def test_a_last_word_is_no_piece_of_a_marker(name, opener, text):
    assert chat_formats.get(name).parser(TOOLS).parse(opener + text, truncated=True).content == text


def test_open_reasoning_shows_by_itself_that_it_was_cut():
    message = read(chat_formats.get("qwen3").parser(), "<think>a</thi")
    assert (message.reasoning, message.unparsed, message.status) == ("a", "</thi", "truncated")


@pytest.mark.parametrize(
    ("name", "ending", "has_ended_turn"),
    [
        ("qwen3.5", "<|im_end|>", True),
        ("kimi-k3", "<|close|>response<|sep|><|close|>message<|sep|>", False),
        ("kimi-k3", "<|close|>response<|sep|><|close|>message<|sep|><|end_of_msg|>", True),
        ("command-a-plus", "<|END_TEXT|>", False),
    ],
)
def test_an_answer_where_reasoning_was_due_is_not_complete(name, ending, has_ended_turn):
    message = read(chat_formats.get(name).parser(), "At six." + ending)
    assert (message.reasoning, message.unparsed, message.status) == ("At six.", "", "truncated")
    assert message.has_ended_turn == has_ended_turn


def test_a_second_closer_of_reasoning_is_noted():
    message = read(chat_formats.get("deepseek-v4").parser(TOOLS, start="reasoning"), "a</think>b</think>c")
    assert kinds_of(message) == ["leftover-markup"]
