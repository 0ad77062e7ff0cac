"""What a parser has read before changes its speed, and nothing else."""

import copy
import pickle
import random
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import patch

import pytest

import chat_formats
import peg
from chat_formats.reading.mapper import Mapper
from peg.parsing.fast import lazy_dfa
from peg.parsing.machine import Machine
from tests.support import ROOT
from tests.support.caches import at_once, never
from tests.support.promises import all_of, assert_deltas_add_up, calls_of
from tests.support.random_arenas import EFFORT
from tests.support.replies import REPLIES, TOOLS
from tests.support.slips import SLIPS, damaged
from tests.support.slow import in_every_format

CHUNK = re.compile(r"</?\w+>| ?[A-Za-z]{1,7}|[^\w\s<]{1,3}\n?|.", re.DOTALL)
ASIDES = ["", "Sure.\n\n", "`", "```\n", "é\\n", '"', "<", "\n", " ", "12", "Bergen"]

SCALARS = {kind: {"type": kind} for kind in ("string", "number", "boolean", "null")}
ROWS = {"type": "array", "items": {"type": "object", "properties": SCALARS | {"words": {"type": "array"}}}}
NESTED_TOOL = {"name": "store", "parameters": {"properties": SCALARS | {"rows": ROWS}, "required": ["rows"]}}


def variants(name, rng):
    reply = REPLIES[name]
    yield from (reply, reply.replace("Oslo", "Rome").replace("3", "40"), reply.replace("forecast", "other"))
    yield from filter(None, (damaged(reply, slip, rng) for slip in rng.sample([*SLIPS], 4)))
    for _ in range(12 * EFFORT):
        start = rng.choice([0, rng.randrange(len(reply)), rng.randrange(len(reply))])
        rest = rng.choice([reply[start:], reply[start:], reply[start + rng.randrange(9) :], reply, ""])
        yield reply[:start] + rng.choice(ASIDES) + rest


def outcome(parser, text):
    stream = parser.stream(id_seed=1)
    deltas = [stream.feed(chunk) for chunk in CHUNK.findall(text)], stream.finish()
    return all_of(parser.parse(text, id_seed=1)), deltas, all_of(stream.message)


def outcome_of_tokens(parser, text):
    markers = map(re.escape, sorted(parser.tokens, key=len, reverse=True))
    pieces = re.findall("|".join([*markers, r" ?[A-Za-z]{1,7}|."]), text, re.DOTALL)
    stream, other = parser.stream(id_seed=1), len(parser.tokens)
    deltas = [stream.feed_token(parser.tokens.get(piece, other), piece) for piece in pieces], stream.finish()
    return deltas, all_of(stream.message)


@pytest.mark.parametrize("read", [outcome, outcome_of_tokens])
@pytest.mark.parametrize("mend", [False, True])
@in_every_format
def test_results_do_not_depend_on_earlier_replies(name, mend, read):
    chat_format, texts = chat_formats.get(name), [*variants(name, random.Random(name))]
    markers = chat_format.parser(TOOLS).markers
    vocabulary = peg.Vocabulary([*map(str.encode, markers), b"x"], special=range(len(markers)))
    parser = chat_format.parser(TOOLS, mend=mend, vocabulary=vocabulary)
    with never():
        expected = {text: read(parser, text) for text in texts}
    with at_once():
        for text in texts * 2:
            assert read(parser, text) == expected[text], text


@pytest.mark.parametrize("mend", [False, True])
@in_every_format
def test_values_of_every_kind_are_read_alike_with_and_without_short_cuts(name, mend):
    parser = chat_formats.get(name).parser([NESTED_TOOL], tool_choice="required", mend=mend)
    rng, grammar = random.Random(name), parser.grammar()
    for text in (grammar.sample(rng) for _ in range(25 * EFFORT)):
        with never():
            expected = outcome(parser, text)
        with at_once():
            assert outcome(parser, text) == expected, text
        assert expected[0] == expected[2], text


@pytest.mark.parametrize("name", REPLIES)
def test_a_usual_reply_needs_no_mapper(name):
    parser = chat_formats.get(name).parser(TOOLS)
    with patch.object(Mapper, "take", side_effect=AssertionError):
        assert calls_of(parser.parse(REPLIES[name])) == [("forecast", {"city": "Oslo", "days": 3})]


@pytest.mark.parametrize("caches", [never, at_once])
@pytest.mark.parametrize("mend", [False, True])
@in_every_format
def test_empty_chunks_change_nothing(name, mend, caches):
    parser, rng = chat_formats.get(name).parser(TOOLS, mend=mend), random.Random(name)
    for text in [REPLIES[name]] * 4 + [*variants(name, rng)]:
        chunks = [each for char in text for each in [char, ""][: rng.randint(1, 2)]]
        with caches():
            stream = parser.stream(id_seed=1)
            deltas = [delta for chunk in chunks for delta in stream.feed(chunk)] + stream.finish()
        assert all_of(stream.message) == all_of(parser.parse(text, id_seed=1))
        assert_deltas_add_up(deltas, stream.message)


@pytest.mark.parametrize("name", ["qwen3", "qwen3.5"])
@pytest.mark.parametrize("mend", [False, True])
def test_a_reply_like_earlier_ones_needs_no_machine_although_its_tools_and_strings_are_new(name, mend):
    def read(city):
        parser = chat_formats.get(name).parser([*TOOLS, {"name": f"visit_{city}"}], mend=mend)
        reply = REPLIES[name].replace("Let me look.", "").replace("Oslo", city)
        (message, *_), _, (streamed, *_) = outcome(parser, reply)
        assert message == streamed and calls_of(message) == [("forecast", {"city": city, "days": 3})]

    for letter in "abcdefghijklmnopqrstuvwx":
        read(f"K{letter}ra")
    with patch.object(Machine, "feed", side_effect=AssertionError):
        read("Kyoto")


@pytest.mark.parametrize("name", ["qwen3", "qwen3.5"])
def test_a_copy_of_a_stream_goes_its_own_way(name):
    parser, reply = chat_formats.get(name).parser(TOOLS, mend=True), REPLIES[name]
    for cut in range(0, len(reply), 7):
        stream = (
            pickle.loads(pickle.dumps(parser.stream(id_seed=1))) if cut == 7 else parser.stream(id_seed=1)
        )
        for char in reply[:cut]:
            stream.feed(char)
        twin = copy.deepcopy(stream)
        stream.feed("something else")
        twin.feed(reply[cut:])
        twin.finish()
        assert all_of(twin.message) == all_of(parser.parse(reply, id_seed=1))


def test_threads_learn_and_forget_side_by_side():
    parser = chat_formats.ChatParser.from_json(chat_formats.get("qwen3.5").parser(TOOLS).to_json())
    texts = [*variants("qwen3.5", random.Random(0))] * 4
    with never():
        expected = [outcome(parser, text) for text in texts]
    with at_once(), patch.object(lazy_dfa, "_MOST_ENTRIES", 50), ThreadPoolExecutor(8) as threads:
        assert [*threads.map(lambda text: outcome(parser, text), texts)] == expected


def test_no_cache_keeps_free_text_or_values():
    kept = subprocess.check_output([sys.executable, "-m", "tests.support.retention"], cwd=ROOT, text=True)
    assert kept.strip() == "[]"


def test_a_full_cache_does_not_empty_that_of_another_format():
    busy, quiet = (chat_formats.get(name).parser(TOOLS) for name in ("hermes", "qwen3"))
    reply = REPLIES["qwen3"].replace("Let me look.", "")
    with at_once():
        for _ in range(3):
            outcome(quiet, reply)
        for code in range(0x4E00, 0x4E00 + 2 * lazy_dfa._MOST_ENTRIES):
            busy.stream().feed(chr(code))
        with patch.object(Machine, "feed", side_effect=AssertionError):
            outcome(quiet, reply)
