"""Looking ahead for the end of a quotation, or for a call to mend, keeps the promises and linear time."""

import time

import pytest

import chat_formats
from tests.support.hostile_replies import hostile_prose
from tests.support.promises import read
from tests.support.replies import TOOLS
from tests.support.slow import slow_except

pytestmark = [
    pytest.mark.parametrize("name", slow_except(["qwen3", "qwen3.5", "gemma4", "ministral3"], "qwen3")),
    pytest.mark.parametrize("mend", [False, True]),
    pytest.mark.parametrize("kind", hostile_prose("qwen3", 0)),
]


def seconds(parser, reply):
    start = time.process_time()
    message = parser.parse(reply)
    _ = message.notes, message.parts
    return time.process_time() - start


def test_the_promises_hold(name, mend, kind):
    read(chat_formats.get(name).parser(TOOLS, mend=mend), hostile_prose(name, 400)[kind])


def test_time_is_linear(name, mend, kind):
    """Eight times the text may take 24 times as long, where a square would take 64. It gets three tries."""
    parser = chat_formats.get(name).parser(TOOLS, mend=mend)
    short, long = (hostile_prose(name, size)[kind] for size in (2_000, 16_000))
    parser.parse(short)
    assert any(seconds(parser, long) < 24 * seconds(parser, short) + 0.01 for _ in range(3))
