"""Mending never changes a sound reply, loses a call or guesses at a value."""

import os
import random

import pytest

import chat_formats
from tests.support.promises import all_of, calls_of, kinds_of, read
from tests.support.replies import REPLIES
from tests.support.slow import in_every_format

TEXT = {"type": "string"}
LIKE_A_CALL = {"name": TEXT, "id": TEXT, "type": TEXT, "arguments": {"properties": {"name": TEXT}}}
TOOLS = [
    {"name": "put", "parameters": {"properties": LIKE_A_CALL}},
    {"name": "name", "parameters": {"properties": {"id": {"type": "integer"}}}},
    {"name": "forecast", "parameters": {"properties": {"city": TEXT, "days": {"type": "integer"}}}},
]
EFFORT = int(os.environ.get("PEG_TEST_EFFORT", 1))
BARE = '{"name": "put", "arguments": {"id": "a"}}'
PIECES = [
    *"\"'{}[](),;<>` \n",
    "```\n",
    "\n> ",
    "<code>",
    f"\n{BARE}\n",
    "put(id='a')",
    "</tool_call>",
    "",
    "",
]

both_modes = pytest.mark.parametrize("mend", [False, True])


def parsers(name, **request):
    return [chat_formats.get(name).parser(TOOLS, mend=mend, **request) for mend in (False, True)]


def hermes(*objects):
    return "\n".join(f"<tool_call>\n{each}\n</tool_call>" for each in objects)


@in_every_format
def test_what_the_grammar_writes_reads_the_same(name):
    plain, mending = parsers(name, tool_choice="required")
    rng = random.Random(name)
    for text in (mending.grammar().sample(rng) for _ in range(15 * EFFORT)):
        assert all_of(mending.parse(text, id_seed=1)) == all_of(plain.parse(text, id_seed=1)), text


@in_every_format
def test_a_damaged_reply_loses_no_call_and_changes_only_after_a_note(name):
    plain, mending = parsers(name)
    rng = random.Random(name)
    for _ in range(40 * EFFORT):
        text = REPLIES[name] * rng.choice([1, 2])
        place = rng.choice([0, len(text), rng.randrange(len(text)), rng.randrange(len(text))])
        text = text[:place] + rng.choice(PIECES) + text[place + rng.choice([0, 0, 1, 500]) :]
        as_written, mended = plain.parse(text, id_seed=1), mending.parse(text, id_seed=1)
        assert len(mended.tool_calls) >= len(as_written.tool_calls), text
        assert mended == as_written or as_written.notes or as_written.status != "complete", text


@both_modes
@pytest.mark.parametrize(
    ("name", "text", "calls", "kinds"),
    [
        (
            "hermes",
            hermes('{"arguments": {"name": "a"}, "name": "put"}', '{"arguments": {"id": 1}, "name": "name"}'),
            [("put", {"name": "a"}), ("name", {"id": 1})],
            [],
        ),
        (
            "mistral-nemo",
            '[TOOL_CALLS][{"name": "put", "arguments": {}, "id": "a1B2c3D4e"}]',
            [("put", {})],
            [],
        ),
        ("hermes", hermes('{"name": "put", "type": "function", "arguments": {}}'), [("put", {})], []),
        ("llama3", '{"type": "function", "name": "put", "parameters": {}}', [("put", {})], []),
        ("hermes", hermes('{"name": "put", "arguments": {}, "id": "7"}'), [("put", {})], ["ignored-member"]),
        ("hermes", hermes('{"name": "put", "id": "7", "arguments": {}}'), [("put", {})], ["ignored-member"]),
        ("hermes", hermes('{"id": "7", "name": "put", "arguments": {}}'), [("put", {})], ["ignored-member"]),
    ],
)
def test_the_members_of_a_call_are_no_arguments(name, text, calls, kinds, mend):
    message = read(parsers(name)[mend], text)
    assert (calls_of(message), kinds_of(message)) == (calls, kinds)


def test_without_an_object_of_arguments_a_declared_id_is_one():
    message = read(parsers("hermes")[1], hermes('{"name": "put", "id": "7", "type": "a"}'))
    assert calls_of(message) == [("put", {"id": "7", "type": "a"})]


@pytest.mark.parametrize(
    "loop",
    [
        "\n<function=put>\n<parameter=id>\na",
        "<tool_call>\n<function=put>\n<parameter=id>\na",
        '\n{"arguments": {"id": [',
        '\n{"name": "put", "arguments": {"id": "',
        "<tool_call>",
        "<tools>\n",
    ],
)
def test_a_loop_does_not_hide_the_call_after_it(loop):
    message = parsers("hermes")[1].parse(loop * 600 + "\nBye\n" + hermes(BARE))
    assert (calls_of(message), message.status) == ([("put", {"id": "a"})], "complete")


@both_modes
@pytest.mark.parametrize(
    "text",
    [
        '[put(id="ls" type="/tmp")]',
        '[put(id="ls" cwd="/tmp")]',
        "[put(id='it's'type='a')]",
        '[put(id="ls", "/tmp")]',
        '[put(id="ls" "/tmp")]',
        '[put(id="ls " + "-l")]',
        '[put(id="ls" or "pwd")]',
        '[put(id="ls" cwd: "/tmp")]',
        '[put(id="rm -rf build/") old")]',
        '[put(id="ls"]\nAs in [put(id="pwd")]',
    ],
)
def test_python_quotes_with_two_readings_break_the_call(text, mend):
    message = read(parsers("pythonic")[mend], text)
    assert (message.status, message.tool_calls) == ("malformed", [])


@pytest.mark.parametrize("value", ["tr -d ')' < a", "cut -d':' -f1", "s.split(':')[0]", "the dogs' bowls"])
def test_python_quotes_with_one_reading_stay_in_the_string(value):
    message = read(parsers("pythonic")[0], f"[put(id='{value}')]")
    assert (calls_of(message), kinds_of(message)) == ([("put", {"id": value})], ["unescaped-quote"])


def test_a_backslash_before_a_year_or_a_group_is_kept():
    message = read(parsers("pythonic")[0], r'[put(id="C:\2023\1.txt")]')
    assert (calls_of(message), kinds_of(message)) == ([("put", {"id": r"C:\2023\1.txt"})], ["unknown-escape"])


def test_a_declared_id_beside_the_arguments_of_an_unmarked_call_is_noted():
    message = read(parsers("hermes")[1], '{"name": "put", "arguments": {}, "id": "7"}')
    assert (calls_of(message), kinds_of(message)) == ([("put", {})], ["mended-unmarked", "ignored-member"])


@both_modes
@pytest.mark.parametrize("between", [" ", "; "])
def test_a_python_string_does_not_take_in_the_next_call(between, mend):
    message = read(parsers("pythonic")[mend], f'[put(id="ls"){between}put(id="pwd")]')
    assert calls_of(message) == [("put", {"id": "ls"}), ("put", {"id": "pwd"})]


@pytest.mark.parametrize(
    "arguments",
    [
        r'{"id": "dir C:\", "type": "x"}',
        '{"id": "d = {"k": "v"}}; print(d)"}',
        '{"id": "x, "type": "y"}',
        '{"id": "ls", "/tmp"}',
        '{"id": "ls " + "-l"}',
        '{"id": "say "hi"}',
        '{"id": "ls" or "pwd"}',
        '{"id": "a"}, {"type": "x"}',
        '{"id": "a"}], "type": "x"',
    ],
)
def test_json_with_two_readings_breaks_the_call(arguments):
    message = read(parsers("hermes")[1], hermes(f'{{"name": "put", "arguments": {arguments}}}'))
    assert not message.tool_calls and message.status != "complete"
