"""What templates do besides writing a syntax, and the warnings for what cannot be put right."""

import json

import pytest

import chat_formats
import peg
from chat_formats.templates.derive.probes import ProbeCall
from tests.chat_formats.templates.derive.test_derivation import QUESTION, chat, openai_message

HOTEL, TIMER = ProbeCall("find_hotel", {"town": "P", "district": "Q"}), ProbeCall("set_timer", {"minutes": 5})
NOTE = ProbeCall("save_note", {"body": "a\nb"})
TOOLS = [call.tool() for call in (HOTEL, TIMER, NOTE)]
RESULT = [
    *QUESTION,
    openai_message("", "", [HOTEL]),
    {"role": "tool", "tool_call_id": "abc000000", "content": "Found."},
]
JSON_CALLS = "{% for c in m.tool_calls %}<call>{{ c.function | tojson }}</call>{% endfor %}"
TIMER_JSON = '{"name": "set_timer", "arguments": {"minutes": 5}}'


def keywords(value, separator=""):
    return chat(
        "{{ m.content }}{% for c in m.tool_calls %}<call>{{ c.function.name }}("
        f"{{% for k, v in c.function.arguments.items() %}}{{{{ k }}}}={value}"
        f"{{{{ '{separator}' if not loop.last }}}}{{% endfor %}})</call>{{% endfor %}}"
    )


def read(chat_format, reply, messages=QUESTION):
    message = chat_format.prepare(messages, TOOLS)[1].parse(reply)
    assert message.status == "complete"
    calls = [ProbeCall(call.name, json.loads(call.arguments)) for call in message.tool_calls]
    return message.reasoning, message.content, calls


def accepts(chat_format, reply, messages=QUESTION):
    parsers = (chat_format.prepare(messages, TOOLS, choice)[1] for choice in ("auto", "required"))
    return all(parser.grammar().accepts(reply) for parser in parsers)


def keeps_promises(chat_format):
    parsers = (chat_format.parser(TOOLS, choice) for choice in ("auto", "required"))
    return all(chat_formats.check(parser, samples=15) is None for parser in parsers)


@pytest.mark.parametrize("end", ["<|over|>", "{{ '<|over|>' if not m.tool_calls }}"])
def test_a_header_that_the_prompt_leaves_to_the_model_is_dropped(end):
    thought = "{% if m.thinking %}<hm>{{ m.thinking }}</hm>{% endif %}"
    source = chat(thought + "{{ m.content }}" + JSON_CALLS).replace("<|over|>", end)
    chat_format = chat_formats.from_template(
        source.replace("_prompt %}", "_prompt and messages[-1].role != 'tool' %}")
    )
    assert chat_format.warnings == ()
    assert read(chat_format, "<|assistant|>Done.", RESULT) == ("", "Done.", [])
    assert read(chat_format, "Done.", RESULT) == ("", "Done.", [])
    reply = f"<|assistant|><hm>So.</hm><call>{TIMER_JSON}</call>"
    assert read(chat_format, reply, RESULT) == ("So.", "", [TIMER])
    assert accepts(chat_format, reply, RESULT)
    assert keeps_promises(chat_format)


def test_so_is_the_end_of_reasoning_that_comes_with_that_header():
    source = chat("</think>{{ m.content }}" + JSON_CALLS, prompt="</think>")
    chat_format = chat_formats.from_template(
        source.replace("_prompt %}", "_prompt and messages[-1].role != 'tool' %}")
    )
    assert chat_format.warnings == ()
    assert read(chat_format, "<|assistant|></think>Done.", RESULT) == ("", "Done.", [])


def test_a_required_call_may_follow_the_markers_of_empty_content():
    calls = "<a>{{ m.content }}</a>{% for c in m.tool_calls %}{{ c.function | tojson }}{% endfor %}"
    chat_format = chat_formats.from_template(
        chat("{% if m.tool_calls %}" + calls + "{% else %}{{ m.content }}{% endif %}")
    )
    assert chat_format.warnings == ()
    assert accepts(chat_format, f"<a></a>{TIMER_JSON}")
    assert not accepts(chat_format, f"<a>Well.</a>{TIMER_JSON}")


def test_a_bare_string_ends_only_before_a_key_of_the_tool():
    chat_format = chat_formats.from_template(keywords("{{ v }}", ", "))
    assert read(chat_format, "<call>save_note(body=f(a, b=2))</call>")[2] == [
        ProbeCall("save_note", {"body": "f(a, b=2)"})
    ]
    assert read(chat_format, "<call>find_hotel(town=P, district=Q)</call>")[2] == [HOTEL]
    assert read(chat_format, "<call>other(a=x, b=y)</call>")[2] == [ProbeCall("other", {"a": "x", "b": "y"})]
    assert any("looks like arguments" in warning for warning in chat_format.warnings)


@pytest.mark.parametrize("when", ["tools", "tools and loop.last", "tools and m.role == 'user'"])
def test_tools_after_the_users_text_are_no_part_of_the_reply(when):
    listed = (
        f'{{% if {when} %}} Write <call>{{"name": N}}</call> to use: {{{{ tools | tojson }}}}{{% endif %}}'
    )
    source = chat("{{ m.content }}" + JSON_CALLS).replace(
        "{% else %}{{ m.content }}", "{% else %}{{ m.content }}" + listed
    )
    chat_format = chat_formats.from_template(source)
    assert chat_format.warnings == ()
    assert (chat_format.stop, chat_format.turn_headers) == (("<|over|>",), ("<|assistant|>",))
    assert read(chat_format, f"<call>{TIMER_JSON}</call>") == ("", "", [TIMER])


@pytest.mark.parametrize(
    ("value", "quote", "note"),
    [
        ("{{ v | tojson }}", '"', "a\\nb"),
        ("{{ '<q>' ~ v ~ '<q>' if v is string else v | tojson }}", "<q>", "a\nb"),
    ],
)
def test_arguments_that_run_together_may_have_a_comma(value, quote, note):
    chat_format = chat_formats.from_template(keywords(value))
    for text, call in {
        "set_timer(minutes=5)": TIMER,
        f'save_note(body="{note}")': NOTE,
        'find_hotel(town="P"district="Q")': HOTEL,
        'find_hotel(town="P", district="Q")': HOTEL,
    }.items():
        reply = f"<call>{text}</call>".replace('"', quote)
        assert read(chat_format, reply)[2] == [call]
        assert "," in reply or accepts(chat_format, reply)
    assert keeps_promises(chat_format)


def test_leaked_indentation_is_optional():
    calls = "{% for c in m.tool_calls %}{{ c.function | tojson }}{% endfor %}"
    chat_format = chat_formats.from_template(
        chat("    {{ m.content }}{% if m.tool_calls %}          <calls>" + calls + "    </calls>{% endif %}")
    )
    for reply in (f"<calls>{TIMER_JSON}</calls>", f"{' ' * 14}<calls>{TIMER_JSON}    </calls>"):
        assert read(chat_format, reply) == ("", "", [TIMER])
        assert accepts(chat_format, reply)
    assert keeps_promises(chat_format)


@pytest.mark.parametrize(
    ("before", "warning"),
    [
        ("{{ '<again>' if loop.previtem.role == 'tool' }}", "content after a tool's result"),
        ("{{ '\\r' if m.tool_calls and not m.content }}", "the grammar rejects it"),
    ],
)
def test_what_cannot_be_put_right_is_named(before, warning):
    warnings = chat_formats.from_template(chat(before + "{{ m.content }}" + JSON_CALLS)).warnings
    assert any(warning in each and "cannot be read back" in each for each in warnings)


def test_an_error_quotes_little():
    calls = (
        "{% for c in m.tool_calls %}{{ 'so ' * 500 }}{{ c.function.arguments.values() | join }}{% endfor %}"
    )
    with pytest.raises(peg.Error, match="cannot be read back") as raised:
        chat_formats.from_template(chat("{{ m.content }}" + calls))
    assert len(str(raised.value)) < 500


def test_a_template_may_change_its_own_lists_but_not_the_callers():
    calls = (
        "{% set found = [] %}{% for c in m.tool_calls %}{% set _ = found.append(c.function) %}{% endfor %}"
        "{% for f in found %}<call>{{ f.name }}: {{ f.arguments | from_json | tojson }}</call>{% endfor %}"
    )
    start = "{% do (notes or [[]])[0].append(1) %}{% do messages[0].update(seen=1) %}"
    start += "{{ messages | map(attribute='role') | tojson }}"
    chat_format = chat_formats.from_template(start + chat("{{ m.content }}" + calls))
    messages, notes = [{"role": "user", "content": "Hi."}], [[]]
    assert chat_format.render(messages, notes=notes).startswith('["user"]')
    assert (messages, notes) == ([{"role": "user", "content": "Hi."}], [[]])
    assert read(chat_format, '<call>set_timer: {"minutes": 5}</call>')[2] == [TIMER]
