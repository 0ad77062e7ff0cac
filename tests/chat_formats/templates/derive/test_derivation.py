"""Templates that recombine the traits of real ones in new ways must give formats that read them."""

import json
import re
from pathlib import Path

import pytest

import chat_formats
import peg
from chat_formats import Start
from chat_formats.templates.derive.probes import ProbeCall
from tests.support.slow import slow_except

TEMPLATES = {path.stem: path for path in sorted((Path(__file__).parent / "samples").glob("*.jinja"))}
QUESTION = [{"role": "user", "content": "What now?"}]

TRIP = ProbeCall("plan_trip", {"to": "La Paz", "by": "bus"})
CALLS = {
    "one": [TRIP],
    "two": [TRIP, ProbeCall("ping", {"host": "a/b"})],
    "no-arguments": [ProbeCall("wake", {})],
    "scalars": [
        ProbeCall("tune", {"name": "low hum", "gain": -2, "pitch": 0.25, "loud": False, "limit": None})
    ],
    "nested": [ProbeCall("pack", {"bag": {"size": 3, "color": "red"}, "items": ["tea, green", "map"]})],
    "lookalikes": [ProbeCall("note", {"a": "12", "b": "true", "c": '{"k": [1]}', "d": "null"})],
    "code": [ProbeCall("run", {"code": "  if a < b:\n\tsay(\"x\\n\", 'y')\n"})],
    "unicode": [ProbeCall("greet", {"text": "こんにちは 🌍 <b>é</b> </ar <|"})],
}
TOOLS = [*{call.name: call.tool() for calls in CALLS.values() for call in calls}.values()]
MESSAGES = {
    "content": ("", "Fine.\n\nAnd you?", []),
    "reasoning-content": ("First this.\nThen that.", "Done.", []),
    "reasoning-call": ("A bus will do.", "", [TRIP]),
    "content-call": ("", "One moment.", [TRIP]),
    **{name: ("", "", calls) for name, calls in CALLS.items()},
}


def openai_message(reasoning, content, calls):
    made = [
        chat_formats.ToolCall(f"abc{index:06}", call.name, json.dumps(call.arguments, ensure_ascii=False))
        for index, call in enumerate(calls)
    ]
    return chat_formats.Message(reasoning, content, made).to_openai()


def ends_of(path):
    return re.search("Ends:(.*)-#}", path.read_text(encoding="utf-8"))[1].split()


def reply_for(path, message):
    """What a model would write after the prompt, cut by the end markers that the template's comment names."""
    chat_format = chat_formats.from_template(path)
    prompt = chat_format.render(QUESTION, TOOLS)
    whole = chat_format.render([*QUESTION, message], TOOLS, add_generation_prompt=False)
    assert whole.startswith(prompt)
    reply = whole.removeprefix(prompt)
    for end in ends_of(path):
        reply = reply.partition(end)[0]
    return reply


@pytest.mark.parametrize("kind", MESSAGES)
@pytest.mark.parametrize("name", TEMPLATES)
def test_reads_back_what_the_template_writes(name, kind):
    reasoning, content, calls = MESSAGES[kind]
    if (name, kind) == ("bare-objects", "content-call"):  # It writes one or the other, so they take turns.
        assert reply_for(TEMPLATES[name], openai_message(reasoning, content, calls)) == content
        return
    reply = reply_for(TEMPLATES[name], openai_message(reasoning, content, calls))
    _, parser = chat_formats.from_template(TEMPLATES[name]).prepare(QUESTION, TOOLS)
    stream = parser.stream(id_seed=0)
    for character in reply:
        stream.feed(character)
    stream.finish()

    message = parser.parse(reply, id_seed=0)
    assert message == stream.message
    assert message.status == "complete"
    assert message.reasoning == (reasoning if reasoning in reply else "")
    assert message.content == (content if content in reply else "")
    if calls and calls[0].name in reply:
        assert [ProbeCall(call.name, json.loads(call.arguments)) for call in message.tool_calls] == calls
        assert "abc000000" not in reply or message.tool_calls[0].id == "abc000000"
    assert parser.grammar().accepts(reply)


@pytest.mark.parametrize("name", TEMPLATES)
def test_stops_where_the_template_ends_a_turn(name):
    stop = chat_formats.from_template(TEMPLATES[name]).stop
    assert list(stop) == (ends_of(TEMPLATES[name]) or ["<|user|>", "<|result|>"])


@pytest.mark.parametrize("name", slow_except(TEMPLATES, "channels", "fenced", "own-tags"))
def test_keeps_the_promises(name):
    chat_format = chat_formats.from_template(TEMPLATES[name])
    answer = {"type": "json_schema", "json_schema": {"schema": TRIP.tool()["function"]["parameters"]}}
    for options in ({}, {"response_format": answer}):
        assert chat_formats.check(chat_format.parser(TOOLS[:5], **options), samples=15) is None


@pytest.mark.parametrize("name", TEMPLATES)
def test_a_parsed_message_goes_back_into_the_next_prompt(name):
    chat_format = chat_formats.from_template(TEMPLATES[name])
    reply = reply_for(TEMPLATES[name], openai_message("A bus will do.", "", [TRIP]))
    prompt, parser = chat_format.prepare(QUESTION, TOOLS)
    message = parser.parse(reply)
    result = {"role": "tool", "tool_call_id": message.tool_calls[0].id, "content": "Booked."}
    next_prompt, next_parser = chat_format.prepare([*QUESTION, message.to_openai(), result], TOOLS)
    assert next_prompt.startswith(prompt + reply)
    assert next_parser.start is parser.start


def test_the_prompt_decides_where_the_reply_starts():
    chat_format = chat_formats.from_template(TEMPLATES["fenced"])
    assert chat_format.parser().start is Start.REASONING
    assert chat_format.prepare(QUESTION, enable_thinking=False)[1].start is Start.ANSWER


def chat(assistant, prompt=""):
    """A template whose assistant writes this for the message `m`."""
    return (
        "{% for m in messages %}<|{{ m.role }}|>"
        f"{{% if m.role == 'assistant' %}}{assistant}{{% else %}}{{{{ m.content }}}}{{% endif %}}<|over|>"
        f"{{% endfor %}}{{% if add_generation_prompt %}}<|assistant|>{prompt}{{% endif %}}"
    )


HERMES = chat(
    "{{ m.content }}{% for c in m.tool_calls %}"
    "{{ '\\n<tool_call>\\n' ~ c.function | tojson ~ '\\n</tool_call>' }}{% endfor %}"
)


def test_known_calls_bring_their_format_but_not_its_turns():
    chat_format = chat_formats.from_template(HERMES)
    assert chat_format.recognized == "hermes"
    assert chat_format.syntax.calls == chat_formats.get("hermes").syntax.calls
    assert (chat_format.stop, chat_format.turn_headers) == (("<|over|>",), ("<|assistant|>",))
    assert chat_formats.from_template(HERMES, recognize=False).recognized is None


def test_calls_that_a_named_grammar_refuses_are_not_recognized_in_other_turns():
    unspaced = HERMES.replace("<tool_call>\\n", "<tool_call>")
    assert chat_formats.from_template(unspaced).recognized is None


def test_known_calls_keep_the_reasoning_of_the_template():
    source = HERMES.replace("<|assistant|>", "<|assistant|><plan>")
    message = chat_formats.from_template(source).parser().parse("Why not.</plan>Yes.")
    assert (message.reasoning, message.content) == ("Why not.", "Yes.")


@pytest.mark.parametrize(
    ("test", "setting"),
    [("deep_think", {"deep_think": True}), ("reason_level == 'much'", {"reason_level": "much"})],
)
def test_any_variable_may_switch_reasoning_on(test, setting):
    chat_format = chat_formats.from_template(chat("{{ m.content }}", f"{{% if {test} %}}<hm>{{% endif %}}"))
    assert chat_format.prepare(QUESTION)[1].start is Start.REPLY
    assert chat_format.prepare(QUESTION, **setting)[1].parse("So.</hm>Yes.").reasoning == "So."


def test_a_string_may_hold_the_tags_of_other_arguments():
    call = ProbeCall("run", {"code": "<b>x</b>\n<i>y</i>"})
    reply = reply_for(TEMPLATES["own-tags"], openai_message("", "", [call]))
    (read,) = chat_formats.from_template(TEMPLATES["own-tags"]).parser(TOOLS).parse(reply).tool_calls
    assert json.loads(read.arguments) == call.arguments


def test_a_template_without_tools_says_so():
    chat_format = chat_formats.from_template(chat("{{ m.content }}", prompt="<think>\n"))
    message = chat_format.parser().parse("Hm.\n</think>\n\nHello.<|over|>")
    assert (message.reasoning, message.content) == ("Hm.", "Hello.")
    with pytest.raises(peg.Error, match="no way to write tool calls"):
        chat_format.prepare(QUESTION, TOOLS)


def test_what_a_template_does_not_preserve_is_a_warning():
    assert chat_formats.from_template(HERMES).warnings == ()
    (dropped,) = chat_formats.from_template(TEMPLATES["arguments-first"]).warnings
    assert "drops the content" in dropped
    picky = (
        "{% for t in tools or [] if 'array' in t | tojson %}{{ raise_exception('No arrays.') }}{% endfor %}"
    )
    (refused,) = chat_formats.from_template(picky + HERMES).warnings
    assert "line 1 of the template: No arrays." in refused


def test_a_first_request_builds_no_arena_and_only_the_warnings_take_a_grammar(monkeypatch):
    built, emitted, build, emit = [], [], peg.Builder.build, peg.Arena.emit
    monkeypatch.setattr(peg.Builder, "build", lambda *args: built.append(args) or build(*args))
    monkeypatch.setattr(peg.Arena, "emit", lambda *args: emitted.append(args) or emit(*args))
    chat_format = chat_formats.from_template(HERMES.replace("tool_call>", "errand>"))
    assert len(built) == 1
    chat_format.prepare(QUESTION, TOOLS)
    assert (len(built), emitted) == (1, [])
    assert chat_format.warnings == ()
    assert emitted


def test_a_call_that_cannot_be_read_back_is_an_error_that_shows_it():
    positional = (
        "{% for c in m.tool_calls %}<do>{{ c.function.name }} {{ c.function.arguments.values() | join(' ') }}"
    )
    with pytest.raises(peg.Error, match=r"'<do>get_weather Lima next Monday'.*reading stops at"):
        chat_formats.from_template(chat("{{ m.content }}" + positional + "{% endfor %}"))


@pytest.mark.parametrize("name", TEMPLATES)
def test_the_description_shows_the_markers_and_a_sample(name):
    chat_format = chat_formats.from_template(TEMPLATES[name])
    markers, sample = chat_format.describe().split("\nsample:\n")
    assert all(repr(stop) in markers for stop in chat_format.stop)
    parser = chat_format.parser(prompt=chat_format.turn_headers[0])
    assert [call.name for call in parser.parse(sample).tool_calls] == ["get_weather"]
