"""No reply raises, however it is made. `benchmarks.scaling` times the same replies."""

import json
import os
import random

import pytest

import chat_formats
import peg.limits
from tests.support.caches import never
from tests.support.hostile_replies import hostile_replies
from tests.support.promises import read
from tests.support.replies import REPLIES, TOOLS
from tests.support.slow import in_every_format, slow_except

pytestmark = in_every_format


def test_hostile_replies_keep_the_promises(name):
    parser = chat_formats.get(name).parser(TOOLS)
    for reply in hostile_replies(name, 1500).values():
        assert_calls_are_objects(read(parser, reply))


@pytest.mark.parametrize("kind", slow_except(["open brackets", "open braces"], "open brackets"))
def test_100000_levels_give_a_status(name, kind):
    message = chat_formats.get(name).parser(TOOLS).parse(hostile_replies(name, 1_000_000)[kind])
    # Where the schema asks for a number, a value in tags that is none is a string.
    assert message.status == "truncated" or "nested too deeply" in message.error
    assert not message.tool_calls


def test_the_limit_of_nesting_is_the_same_whole_and_in_pieces(name, monkeypatch):
    monkeypatch.setattr(peg.limits, "REPLY_NESTING", 120)
    parser = chat_formats.get(name).parser()
    replies = (hostile_replies(name, 10 * depth)["balanced brackets"] for depth in [5, *range(52, 62), 130])
    # A trace crosses a JSON value that is far shallower than the real limit, but not than this one.
    with never():
        assert {read(parser, reply).status for reply in replies} == {"complete", "malformed"}


def test_nul_and_lone_surrogates_pass_through(name):
    text = "\0\ud800 \udfff" * 200
    message = chat_formats.get(name).parser(TOOLS).parse(REPLIES[name].replace("Oslo", text))
    assert json.loads(message.tool_calls[0].arguments)["city"] == text


def test_mutated_replies_keep_the_promises(name):
    rng, parser = random.Random(name), chat_formats.get(name).parser(TOOLS)
    for _ in range(40 * int(os.environ.get("PEG_TEST_EFFORT", 1))):
        assert_calls_are_objects(read(parser, mutated(name, rng)))


def assert_calls_are_objects(message):
    assert all(isinstance(json.loads(call.arguments), dict) for call in message.tool_calls)


def mutated(name, rng):
    reply = REPLIES[name] * rng.choice([1, 1, 2])
    for _ in range(rng.randrange(1, 4)):
        place, start = rng.randrange(len(reply) + 1), rng.randrange(len(reply) + 1)
        noise = [*"\\\"'{}[](),:< \n", "\\u", "None", "é", *chat_formats.get(name).stop, "", "", ""]
        inserted = rng.choice(noise) if rng.random() < 0.6 else reply[start : start + rng.randrange(30)]
        reply = reply[:place] + inserted + reply[place + rng.choice([0, 0, 1, 5, 500]) :]
    return reply
