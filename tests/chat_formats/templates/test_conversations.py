"""Messages and tools as clients send them reach the prompt, in every real template."""

import contextlib

import pytest

import chat_formats
import peg
from tests.support import outside, turns
from tests.support.replies import ARGUMENTS

FUNCTION = {
    "name": "forecast",
    "description": "The weather.",
    "parameters": {
        "type": "object",
        "properties": {"city": {"type": "string", "description": "Where."}},
        "required": ["city"],
    },
}
TOOLS = [{"type": "function", "function": FUNCTION}]
USER = {"role": "user", "content": "Will it rain?"}
CALL = {"id": "abcdefghi", "type": "function", "function": {"name": "forecast", "arguments": ARGUMENTS}}
LOOP = [
    {"role": "system", "content": "Be brief."},
    USER,
    {"role": "assistant", "content": None, "tool_calls": [CALL]},
    {"role": "tool", "tool_call_id": CALL["id"], "content": "Dry."},
]
CHATML = (
    "{% for m in messages %}<|{{ m.role }}|>{{ m.content }}<|end|>{% endfor %}"
    "{{ '<|assistant|>' if add_generation_prompt }}"
)


def in_parts(message):
    return (
        message | {"content": [{"type": "text", "text": message["content"]}]}
        if message["content"]
        else message
    )


def faults(chat_format):
    def render(messages, tools=None):
        with contextlib.suppress(peg.Error):
            return chat_format.render(messages, tools, date_string="1 May")

    for messages, tools in ([USER], None), (LOOP[:2], None), (LOOP, TOOLS):
        if plain := render(messages, tools):
            if render([*map(in_parts, messages)], tools) != plain:
                yield "parts"
            yield from (
                each["content"] for each in messages if each["content"] and each["content"] not in plain
            )
    late = [
        LOOP[0],
        USER,
        {"role": "assistant", "content": "Yes."},
        {"role": "developer", "content": "In French."},
        USER,
    ]
    for messages in ([late[3], USER], late):
        if render([USER]) and "In French." not in (render(messages) or ""):
            yield f"developer among {len(messages)}"
    if "forecast" in (nested := render([USER], TOOLS) or ""):
        if render([USER], [FUNCTION]) != nested:
            yield "flat"
        for absent in ("description", "parameters"):
            if "forecast" not in (
                render([USER], [{key: it for key, it in FUNCTION.items() if key != absent}]) or ""
            ):
                yield f"no {absent}"


@pytest.mark.slow
@pytest.mark.parametrize("folder", ["templates", "second/templates", "next/templates"])
def test_nothing_is_lost_in_a_real_template(folder):
    paths = sorted((outside.data_folder() / folder).glob("*.jinja"))
    formats = {
        path.stem: chat_formats.from_template(path, bos_token="<s>", eos_token="</s>") for path in paths
    }
    assert paths and {name: found for name, each in formats.items() if (found := [*faults(each)])} == {}


def test_parts_are_joined_and_a_developer_is_the_system():
    parts = [{"type": "text", "text": "One."}, {"type": "input_text", "text": "Two."}]
    prompt = chat_formats.from_template(CHATML).render([{"role": "developer", "content": parts}, USER])
    assert prompt.startswith("<|system|>One.\nTwo.<|end|>")


def test_a_template_that_reads_parts_gets_them():
    reader = (
        "{% for part in m.content if m.content is not string %}{{ part.text or '<image>' }}"
        "{% else %}{{ m.content }}{% endfor %}"
    )
    chat_format = chat_formats.from_template(CHATML.replace("{{ m.content }}", reader))
    parts = [
        {"type": "text", "text": "A"},
        {"type": "image_url", "image_url": {"url": "a.png"}},
        {"type": "text", "text": "B"},
    ]
    assert "A<image>B" in chat_format.render([{"role": "user", "content": parts}])
    assert "AB" in chat_format.render([{"role": "user", "content": parts[::2]}])
    with pytest.raises(peg.Error, match=r"cannot carry the 'image_url' part of messages\[0\]"):
        chat_formats.from_template(CHATML).render([{"role": "user", "content": parts}])


def test_instructions_move_to_where_the_template_takes_them_and_a_result_cannot():
    chat_format = chat_formats.from_template(
        CHATML.replace("messages %}", "messages if m.role in ('user', 'assistant') %}")
    )
    assert chat_format.render(LOOP[:2]).startswith("<|user|>Be brief.\n\nWill it rain?")
    with pytest.raises(peg.Error, match=r"leaves out messages\[2\], of role 'tool'"):
        chat_format.render(LOOP[1:])


def test_custom_calls_and_those_of_the_first_api_are_calls_of_functions():
    chat_format = chat_formats.from_template(turns.TEMPLATE)
    legacy = [
        USER,
        {"role": "assistant", "function_call": CALL["function"]},
        {"role": "function", "name": "forecast", "content": "Dry."},
    ]
    assert chat_format.render(legacy) == chat_format.render(LOOP[1:])
    custom = {
        "role": "assistant",
        "tool_calls": [{"id": "a", "type": "custom", "custom": {"name": "sh", "input": "ls"}}],
    }
    assert '{"name": "sh", "arguments": {"input": "ls"}}' in chat_format.render([USER, custom, LOOP[3]])
