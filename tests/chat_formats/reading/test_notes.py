"""What a message says of its reply: notes, parts, and the calls after a broken one."""

import copy
import pickle

import pytest

import chat_formats
import peg.limits
from chat_formats import NoteKind
from tests.chat_formats.reading.test_token_streams import feed, vocabulary_of
from tests.support.promises import all_of, calls_of, kinds_of, read
from tests.support.replies import REPLIES, TOOLS

QWEN = chat_formats.get("qwen3")
STOP = {"properties": {"by": {"enum": ["bus", "ship"]}}, "required": ["by"]}
TRIP = {"name": "trip", "parameters": {"properties": {"stops": {"type": "array", "items": STOP}}}}
ALL_BUT_TIDE = {"type": "allowed_tools", "tools": [{"name": name} for name in ("forecast", "clock", "trip")]}


def call(name, arguments="{}"):
    return f'<tool_call>\n{{"name": "{name}", "arguments": {arguments}}}\n</tool_call>'


def coder(*members):
    written = "".join(f"<parameter={key}>\n{value}\n</parameter>\n" for key, value in members)
    return f"<tool_call>\n<function=forecast>\n{written}</function>\n</tool_call>"


CLOCK, BROKEN = call("clock"), call("forecast", '{"city": ?}')
NOTED = [
    ("qwen3", call("watch"), "unknown-tool", 0, "no tool 'watch'"),
    ("qwen3", call("forecast"), "missing-argument", 0, "'city'"),
    ("qwen3", call("trip", '{"stops": [{}]}'), "missing-argument", 0, "'stops[0].by'"),
    ("qwen3", call("forecast", '{"city": "a", "hours": 1}'), "unknown-argument", 0, "'hours'"),
    ("qwen3", call("forecast", '{"city": "a", "city": "b"}'), "repeated-argument", 0, "'city'"),
    ("qwen3-coder", coder(("city", "a"), ("city", "b")), "repeated-argument", 0, "'city'"),
    ("qwen3", CLOCK + call("forecast", '{"city": 1}'), "wrong-type", 1, "of type string, but is 1"),
    ("qwen3-coder", coder(("city", "a"), ("days", "few")), "wrong-type", 0, "'days'"),
    ("qwen3", call("trip", '{"stops": [{"by": "air"}]}'), "not-in-enum", 0, '"bus" or "ship"'),
    (
        "qwen3",
        '<tool_call>{"name": "clock", "why": 1, "arguments": {}}</tool_call>',
        "ignored-member",
        0,
        "why",
    ),
    ("lfm2", "<|tool_call_start|>[forecast(city='L'Aquila')]", "unescaped-quote", 0, "not escaped"),
    ("qwen3", call("forecast", r'{"city": "C:\new\docs"}'), "unknown-escape", 0, "backslash"),
    ("qwen3", call("tide"), "disallowed-call", 0, "does not allow a call to 'tide'"),
    ("qwen3", CLOCK * 2 + call("clock", "{ }"), "repeated-call", 2, "the two before"),
    ("qwen3", 'So:\n{"arguments": {}, "name": "clock"}', "unmarked-call", None, "'clock', which was not run"),
    ("qwen3", "a</tool_call>", "leftover-markup", None, "</tool_call>"),
    ("qwen3-coder", coder(("city", "a\n<parameter=days>\n3")), "leftover-markup", 0, "<parameter="),
    ("qwen3", f"Write `{CLOCK}` then.", "quotation", None, "was not run"),
    ("qwen3", CLOCK + BROKEN, "broken-call", 1, "expected"),
]


@pytest.mark.parametrize(("name", "text", "kind", "index", "words"), NOTED)
def test_a_note_says_what_is_off(name, text, kind, index, words):
    message = chat_formats.get(name).parser([*TOOLS, TRIP, {"name": "tide"}], ALL_BUT_TIDE).parse(text)
    [note] = message.notes
    assert (note.kind, note.call) == (kind, index)
    assert words in str(note)


def test_every_kind_that_is_no_repair_has_a_case():
    assert {row[2] for row in NOTED} == {kind for kind in NoteKind if not kind.is_repair}


@pytest.mark.parametrize("name", REPLIES)
def test_a_sound_reply_has_no_notes_and_its_parts_are_in_order(name):
    message = chat_formats.get(name).parser(TOOLS).parse(reply := REPLIES[name])
    *texts, last = message.parts
    assert (message.notes, [last.call]) == ([], message.tool_calls)
    assert [reply[part.start : part.end] for part in texts] == [
        *filter(None, [message.reasoning, message.content])
    ]
    assert all(word in reply[last.start : last.end] for word in ("forecast", "Oslo", "days"))
    places = [place for part in message.parts for place in (part.start, part.end)]
    assert places == sorted(places) and last.end <= len(reply)


def test_notes_come_in_the_order_of_their_places():
    text = f"é</think> `{CLOCK}` b\n{call('watch')}\n{BROKEN}"
    message = read(QWEN.parser(TOOLS), text)
    assert [(note.kind, note.offset) for note in message.notes] == [
        ("leftover-markup", text.index("</think>")),
        ("quotation", text.index(CLOCK)),
        ("unknown-tool", message.parts[1].start),
        ("broken-call", text.index("?")),
    ]


def test_a_quotation_does_not_hide_the_markup_after_it():
    message = QWEN.parser(TOOLS).parse(f"Write `{CLOCK}` then.</think>")
    assert kinds_of(message) == ["quotation", "leftover-markup"]


def test_the_delta_that_finishes_a_call_has_its_notes():
    stream = QWEN.parser(TOOLS).stream()
    deltas = [delta for char in call("watch") + CLOCK + call("forecast") for delta in stream.feed(char)]
    assert [kinds_of(d) for d in deltas if d.finished_call] == [["unknown-tool"], [], ["missing-argument"]]
    assert not any(delta.notes for delta in deltas if not delta.finished_call)


INTERLEAVED = f"<think>\nTromsø?\n</think>\n\nFirst 🌧.\n{CLOCK}\nSecond.\n{call('watch')}"


def test_parts_keep_the_order_and_the_spans():
    message = read(QWEN.parser(TOOLS), INTERLEAVED)
    assert [(part.kind, part.text or part.call.name) for part in message.parts] == [
        ("reasoning", "Tromsø?"),
        ("content", "First 🌧."),
        ("call", "clock"),
        ("content", "Second."),
        ("call", "watch"),
    ]
    for part in message.parts:
        written = INTERLEAVED[part.start : part.end]
        assert written == part.text or f'{{"name": "{part.call.name}", "arguments": {{}}}}' in written
    assert message.content == "First 🌧.\n\nSecond."


@pytest.mark.parametrize("text", [INTERLEAVED, f"ø `{CLOCK}` b</think>{BROKEN}{CLOCK}"])
def test_places_in_a_token_stream_count_characters(text):
    vocabulary = vocabulary_of(QWEN)
    message = feed(QWEN.parser(TOOLS, vocabulary=vocabulary), vocabulary, text)
    assert all_of(message) == all_of(QWEN.parser(TOOLS).parse(text, id_seed=1))


@pytest.mark.parametrize("copied", [copy.copy, copy.deepcopy, lambda it: pickle.loads(pickle.dumps(it))])
def test_a_copy_keeps_notes_and_parts(copied):
    stream = QWEN.parser(TOOLS).stream()
    deltas = stream.feed(INTERLEAVED) + stream.finish()
    assert all_of(copied(stream.message)) == all_of(stream.message)
    assert [note for delta in deltas for note in copied(delta).notes] == stream.message.notes != []


def test_reading_resumes_after_a_broken_call():
    message = read(QWEN.parser(TOOLS), "\n".join([CLOCK, BROKEN, call("watch"), BROKEN, CLOCK]))
    assert (message.status, message.unfinished_call.name) == ("malformed", "forecast")
    assert calls_of(message) == [("clock", {}), ("watch", {}), ("clock", {})]
    assert [(n.kind, n.call) for n in message.notes] == [
        ("broken-call", 1),
        ("unknown-tool", 2),
        ("broken-call", 3),
    ]
    assert [part.call for part in message.parts] == message.tool_calls
    assert message.unparsed.count("?}}") == 2


@pytest.mark.parametrize(("count", "resumes"), [(3, True), (4, False)])
def test_reading_resumes_only_so_often(count, resumes, monkeypatch):
    monkeypatch.setattr(peg.limits, "BROKEN_CALLS", 3)
    message = read(QWEN.parser(TOOLS), BROKEN * count + CLOCK)
    assert (bool(message.tool_calls), message.unparsed.endswith(CLOCK)) == (resumes, not resumes)


@pytest.mark.parametrize("name", ["glm-4.7", "hermes", "qwen3-coder"])
def test_each_call_of_a_loop_is_noted_from_the_third_on(name):
    before, _, one = REPLIES[name].partition("Let me look.")
    message = chat_formats.get(name).parser(TOOLS).parse(before + one * 300)
    assert [(note.kind, note.call) for note in message.notes] == [("repeated-call", n) for n in range(2, 300)]


def test_a_repair_is_noted_only_on_a_call_that_is_returned():
    message = read(QWEN.parser(TOOLS, mend=True), call("Forecast", "{city: 'Oslo', days: ?}") + CLOCK)
    assert (calls_of(message), kinds_of(message)) == ([("clock", {})], ["broken-call"])


def test_words_that_begin_a_call_only_in_a_header_are_no_leftover():
    reply = "<|channel|>final<|message|>A header has to=functions.forecast in it."
    assert chat_formats.get("gpt-oss").parser([{"name": "forecast"}]).parse(reply).notes == []


def test_a_marker_that_ends_in_a_letter_is_not_found_in_a_longer_word():
    assert chat_formats.get("minicpm5").parser(TOOLS).parse("#include <functional> or <params>").notes == []
