"""Messages and tools as clients send them reach the prompt, in every real template."""

import contextlib

import pydantic
import pytest

import chat_formats
import peg
from tests.support import outside, turns
from tests.support.conversations import real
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
OTHER = {**CALL, "id": "jklmnopqr", "function": {"name": "forecast", "arguments": '{"city": "Rome"}'}}
PARALLEL = [
    USER,
    {"role": "assistant", "tool_calls": [CALL, OTHER]},
    {"role": "tool", "tool_call_id": OTHER["id"], "content": "Wet."},
    LOOP[3],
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
    if render([USER], []) != render([USER]):
        yield "no tools"
    texts = ["Total: 12", "34 items"]
    for place in (0, 1, 3):
        joined, parted = (
            render([*LOOP[:place], LOOP[place] | {"content": content}, *LOOP[place + 1 :]], TOOLS)
            for content in ("\n".join(texts), [{"type": "text", "text": text} for text in texts])
        )
        if joined != parted:
            yield f"two parts in messages[{place}]"
    if "Oslo" in (render(LOOP, TOOLS) or "") and "Rome" not in (render(PARALLEL, TOOLS) or ""):
        yield "second call"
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
@pytest.mark.filterwarnings("ignore:the template does not list")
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
    assert "A\nB" in chat_format.render([{"role": "user", "content": parts[::2]}])
    with pytest.raises(peg.Error, match=r"cannot carry the 'image_url' part of messages\[0\]"):
        chat_formats.from_template(CHATML).render([{"role": "user", "content": parts}])


def test_instructions_move_to_where_the_template_takes_them_and_a_result_cannot():
    chat_format = chat_formats.from_template(
        CHATML.replace("messages %}", "messages if m.role in ('user', 'assistant') %}")
    )
    assert chat_format.render(LOOP[:2]).startswith("<|user|>Be brief.\n\nWill it rain?")
    with pytest.raises(peg.Error, match=r"leaves out messages\[2\], of role 'tool'"):
        chat_format.render([USER, {"role": "assistant", "content": "Hm."}, LOOP[3]])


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


def test_no_tools_are_none_unless_the_template_needs_a_list():
    assert chat_formats.from_template("{{ tools is none }}" + CHATML).render([USER], []).startswith("True")
    assert chat_formats.from_template("{{ tools | length }}" + CHATML).render([USER], []).startswith("0")


def test_a_text_beside_an_image_is_not_dropped():
    first_two = (
        "{% for part in m.content[:2] if m.content is not string %}{{ part.text or '<image>' }}"
        "{% else %}{{ m.content }}{% endfor %}"
    )
    chat_format = chat_formats.from_template(CHATML.replace("{{ m.content }}", first_two))
    image, data = {"type": "image"}, '{"type": "text"}'
    assert f"<image>{data}\nB" in chat_format.render([{"role": "user", "content": [image, data, "B"]}])
    with pytest.raises(peg.Error, match="cannot carry the 'text' part"):
        chat_format.render([{"role": "user", "content": ["A", image, "B"]}])


def test_parallel_calls_take_turns_where_a_turn_holds_one():
    prompt = real("gpt-oss").render(PARALLEL, TOOLS)
    assert prompt.index("Oslo") < prompt.index("Dry.") < prompt.index("Rome") < prompt.index("Wet.")
    with pytest.raises(peg.Error, match=r"leaves out messages\[1\].tool_calls\[1\]"):
        real("gpt-oss").render(PARALLEL[:2], TOOLS)


@pytest.mark.parametrize("content", [{"degrees": 23}, 23])
def test_data_as_content_is_written_or_refused(content):
    messages = [USER, {"role": "tool", "content": content}]
    assert "23" in chat_formats.from_template(CHATML).render(messages)
    texts_only = chat_formats.from_template(CHATML.replace("m.content", "m.content if m.content is string"))
    with pytest.raises(peg.Error, match=r"that is the content of messages\[1\]"):
        texts_only.render(messages)


@pytest.mark.filterwarnings("error")
def test_tools_that_the_prompt_does_not_name_give_a_warning():
    chat_format = real("deepseek-v3.1")
    with pytest.warns(UserWarning, match="does not list the tools"):
        chat_format.prepare([USER], TOOLS)
    chat_format.prepare([{"role": "system", "content": "You may call forecast(city)."}, USER], TOOLS)


class Address(pydantic.BaseModel):
    street: str


class Route(pydantic.BaseModel):
    goal: Address
    detours: list["Route"] = []


@pytest.mark.parametrize("name", ["gpt-oss", "gemma-4-31b", "qwen3"])
def test_the_fields_of_nested_and_recursive_models_are_in_the_prompt(name):
    prompt = real(name).render([USER], [Route])
    assert all(field in prompt for field in ("goal", "street", "detours"))
    assert ("$defs" in prompt) == (name == "qwen3")


def test_definitions_that_multiply_stay_small():
    def pair(n):
        return {"type": "object", "properties": {f"{side}{n}": {"$ref": f"#/$defs/{n + 1}"} for side in "ab"}}

    parameters = pair(0) | {"$defs": {str(n): pair(n) for n in range(1, 30)} | {"30": {"type": "string"}}}
    lister = (
        "{% for t in tools or [] %}{{ t.function.name }}{{ t.function.parameters.properties }}{% endfor %}"
    )
    prompt = chat_formats.from_template(lister + CHATML).render(
        [USER], [FUNCTION | {"parameters": parameters}]
    )
    assert "b29" in prompt and len(prompt) < 100_000
