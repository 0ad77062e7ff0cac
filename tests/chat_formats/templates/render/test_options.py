"""What a request asks of the reply reaches any template: thinking, its effort, a schema. So do images."""

import json
import pickle

import jsonschema
import pytest

import chat_formats
import peg
from chat_formats.adapters import anthropic, openai, responses
from chat_formats.templates.sandbox.environment import Template
from tests.support import outside, turns
from tests.support.conversations import (
    CHATML,
    IMAGE,
    TOOLS,
    call,
    calling,
    in_order,
    loop,
    real,
    result,
    says,
    system,
    user,
)

each = pytest.mark.parametrize
slow = pytest.mark.slow
EFFORTS = ["none", "minimal", "low", "medium", "high", "xhigh", "max"]
SCHEMA = {"type": "object", "properties": {"degrees": {"type": "integer"}}, "required": ["degrees"]}
FLAT = {"type": "json_schema", "name": "warmth", "description": "How warm it is.", "schema": SCHEMA}
NESTED = {"type": "json_schema", "json_schema": {key: FLAT[key] for key in ("name", "description", "schema")}}


def opening(code, **variables):
    """What this Jinja code writes at the top of a prompt."""
    prompt = chat_formats.from_template(code + CHATML).render([user("A")], **variables)
    return prompt.partition("<|im_start|>")[0]


@each(
    "code",
    [
        "{{ 'Y' if thinking else 'N' }}",
        "{{ 'N' if disable_reasoning else 'Y' }}",
        "{{ {'enabled': 'Y', 'disabled': 'N'}.get(thinking_mode, 'maybe') }}",
        "{{ 'N' if thinking_budget == 0 else 'Y' }}",
        "{{ {'no_think': 'N', 'high': 'Y'}[reasoning_effort or 'no_think'] + '' }}",
    ],
)
def test_thinking_sets_the_variable_that_the_template_reads(code):
    switched = [opening(code, enable_thinking=thinks) for thinks in (True, False)]
    assert [*switched, opening(code, reasoning_effort="none")] == ["Y", "N", "N"]


def test_the_templates_own_variable_wins_and_others_are_left_alone():
    code = "{{ 'Y' if thinking else 'N' }}{{ 'kept' if preserve_thinking }}"
    assert opening(code, enable_thinking=True) == "Y"
    assert opening(code, enable_thinking=True, thinking=False) == "N"


@each(
    ("code", "nearest"),
    [
        ("{{ reasoning_effort }}", "low low low medium high high high"),
        ("{{ {'low': 'low', 'max': 'max'}[thinking_effort or 'max'] + '' }}", "low low low low max max max"),
        ("{{ 'high' if reasoning_effort == 'high' else 'max' }}", "high high high high high max max"),
    ],
    ids=["prints", "refuses", "defaults"],
)
def test_an_effort_becomes_the_nearest_that_the_template_has(code, nearest):
    assert [opening(code, reasoning_effort=effort) for effort in EFFORTS] == nearest.split()


def test_an_effort_turns_thinking_on_and_none_is_no_setting():
    assert opening("{{ 'Y' if thinking }}", reasoning_effort="high") == "Y"
    code = "{{ enable_thinking is defined }} {{ reasoning_effort is defined }}"
    assert opening(code, enable_thinking=None, reasoning_effort=None) == "False False"


def test_an_effort_of_the_templates_own_is_passed_on():
    assert opening("{{ reasoning_effort }}", reasoning_effort=0.25) == "0.25"


@slow
@each("name", ["minimax-m3", "kimi-k3", "hy3", "deepseek-v4", "qwen3.5", "cohere2-moe", "nemotron-nano-v2"])
def test_the_switch_of_an_api_opens_and_closes_reasoning(name):
    switches = [{"type": "adaptive"}, {"type": "enabled", "budget_tokens": 2000}, {"type": "disabled"}]
    bodies = [{"messages": [user("A")], "thinking": switch} for switch in switches]
    starts = [anthropic.read_request(body).prepare(real(name))[1].start for body in bodies]
    assert [start.in_reasoning for start in starts] == [True, True, False]


@slow
@each("name", ["hy3", "k2-horizon", "inkling", "kimi-k3", "gpt-oss", "muse-glimmer"])
def test_every_effort_of_an_api_is_served(name):
    bodies = [{"messages": [user("A")], "reasoning_effort": effort} for effort in EFFORTS]
    assert len({openai.read_request(body).prepare(real(name))[0] for body in bodies}) >= 3


# The schema of the answer


@each("wanted", [FLAT, NESTED])
@each("first", [[], [system("Be brief.")]])
def test_a_schema_is_shown_once_and_stays_where_it_is(wanted, first):
    chat_format = chat_formats.from_template(CHATML)
    short, long = (
        chat_format.prepare([*first, *it], TOOLS, response_format=wanted)[0] for it in (loop()[:1], loop())
    )
    assert long.startswith(short) and long.count(json.dumps(SCHEMA)) == long.count("How warm it is.") == 1


def test_the_templates_own_variable_shows_the_schema():
    chat_format = chat_formats.from_template(
        "{{ response_format.json_schema.schema if response_format }}" + CHATML
    )
    prompt, _ = chat_format.prepare([user("A")], response_format=FLAT)
    assert prompt.startswith(str(SCHEMA)) and prompt.count("degrees") == 2 and "How warm it is." in prompt
    hidden, _ = chat_format.prepare([user("A")], response_format=FLAT, show_response_format=False)
    assert hidden == chat_format.render([user("A")])


@each(("kind", "is_shown"), [("json_object", True), ("text", False)])
def test_an_answer_without_a_schema(kind, is_shown):
    prompt, _ = chat_formats.from_template(CHATML).prepare([user("A")], response_format={"type": kind})
    assert ("JSON" in prompt) == is_shown


@slow
@each("name", ["kimi-k3", "cohere2-moe", "solar-open"])
def test_real_templates_show_a_schema_themselves(name):
    prompt, _ = responses.read_request({"input": "A", "text": {"format": FLAT}}).prepare(real(name))
    assert "degrees" in prompt and "Give your final answer" not in prompt


@slow
def test_a_real_model_answers_in_the_schema_after_a_result():
    from chat_formats.adapters.transformers import generate, model_inputs

    transformers, name = outside.module("transformers"), "ibm-granite/granite-4.0-350m"
    outside.module("torch").set_num_threads(1)
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    model = transformers.AutoModelForCausalLM.from_pretrained(name, dtype="float32")
    asking = calling(call(name="get_weather", arguments='{"city": "Paris"}'))
    messages = [turns.QUESTION, asking, result("It is 23 degrees.")]
    prompt, parser = chat_formats.from_template(tokenizer).prepare(
        messages, turns.TOOLS, response_format=NESTED
    )
    options = {**model_inputs(prompt, tokenizer), "max_new_tokens": 40, "do_sample": False}
    reply = generate(model, parser, peg.Vocabulary.from_tokenizer(tokenizer), **options)
    answer = json.loads("".join(delta.content for delta in reply))
    jsonschema.validate(answer, SCHEMA)
    assert answer["degrees"] == 23 and not reply.message.tool_calls


# Images

SEEING = """
{%- for m in messages %}<|{{ m.role }}|>
  {%- if m.content is string %}{{ m.content }}{% else %}
    {%- for part in m.content %}
      {{- '<|image|>' if part.type == 'image' and m.role == 'user' and LIMIT else part.text }}
    {%- endfor %}
  {%- endif %}
  {%- for c in m.tool_calls %}<|call|>{{ c.function | tojson }}{% endfor %}<|end|>
{%- endfor %}<|assistant|>
"""


def seeing(messages, limit="true", **options):
    return chat_formats.from_template(SEEING.replace("LIMIT", limit)).render(messages, **options)


def test_an_image_gets_the_shape_that_the_template_reads():
    assert seeing([user(["Look.", IMAGE])]) == seeing([user(["Look.", {"type": "image"}])])


def test_an_image_moves_from_a_result_to_a_users_turn():
    both = calling(call(id="a"), call(id="b"))
    prompt = seeing([user("A"), both, result(["Cover.", IMAGE], "a"), result([IMAGE], "b")])
    assert in_order(
        prompt, "Cover.\n[image follows]", "<|tool|>[image follows]", "<|user|><|image|><|image|>"
    )


@slow
def test_an_image_of_which_a_template_keeps_only_a_space_moves():
    assert "<|turn>user\n<|image|>" in real("gemma-4-31b").render([system(["Look.", IMAGE]), user("A")])


def test_one_lost_image_among_many_is_found():
    messages = [each for text in "ABCDE" for each in (user([text, IMAGE]), says("Nice."))]
    limit = "m.content[0].text != 'D'"
    with pytest.raises(peg.Error, match=r"part of messages\[6\]"):
        seeing(messages, limit)
    assert "D\n[image omitted]" in seeing(messages, limit, placeholders=True)


@each("content", ["Yes", [IMAGE], ["Look.", IMAGE], {"key": "x"}, 7], ids=str)
def test_the_check_for_losses_takes_no_rendering_for_each_message(content, monkeypatch):
    source = SEEING.replace("LIMIT", "true").replace("is string", "is string or m.role == 'tool'")
    source = source.replace("<|{{ m.role }}|>", "<|{{ m.role }}|>{% set n = loop.index %}")
    source = source.replace("'<|image|>'", "n ~ '<|image|>'")
    chat_format, renderings = chat_formats.from_template(source), []
    messages = [user(content)] if isinstance(content, list) else [user("A"), calling(), result(content)]
    chat_format.render(messages * 2)
    render = Template.render
    monkeypatch.setattr(Template, "render", lambda *given: renderings.append(1) or render(*given))
    chat_format.render(messages * 30)
    assert 1 <= len(renderings) <= 5


def test_placeholders_stand_for_what_a_template_cannot_carry():
    prompt = seeing([user([IMAGE, {"type": "file", "file": {"file_id": "f"}}])], placeholders=True)
    assert "<|image|>[file omitted]" in prompt
    only_chat = (
        "{% for m in messages if m.role != 'tool' %}<|{{ m.role }}|>{{ m.content }}<|end|>{% endfor %}"
    )
    prompt = chat_formats.from_template(only_chat).render(loop([IMAGE]), placeholders=True)
    assert in_order(prompt, "[called lend]", "<|user|>Result of a tool:", "[image omitted]")


def test_a_reader_passes_on_what_it_cannot_convert_for_a_placeholder():
    document = {
        "type": "document",
        "source": {"type": "base64", "media_type": "application/pdf", "data": "AA"},
    }
    request = anthropic.read_request({"messages": [user([document])]}, placeholders=True)
    assert "[document omitted]" in request.prepare(chat_formats.from_template(CHATML))[0]


@slow
@each(
    "name",
    ["kimi-k3", "qwen3.5", "gemma-4-31b", "ministral-3-reasoning", "inkling", "minimax-m3", "muse-glimmer"],
)
def test_an_image_in_a_result_reaches_a_real_template(name):
    plain, pictured = (real(name).render(loop(parts), TOOLS) for parts in (["Cover."], ["Cover.", IMAGE]))
    assert len(pictured) > len(plain) and "image_url" not in pictured


# Keywords and formats


@each(
    "keyword", ["tokenize", "return_tensors", "return_assistant_tokens_mask", "chat_template", "max_length"]
)
def test_a_keyword_of_transformers_is_no_variable(keyword):
    with pytest.raises(peg.Error, match=f"{keyword} is a keyword of transformers"):
        opening("", **{keyword: True})


def test_what_is_served_anyway_may_be_asked_for():
    assert opening("", tokenize=False, return_dict=False) == ""


def test_a_client_cannot_turn_sanitizing_off():
    body = {"messages": [user("A")], "chat_template_kwargs": {"sanitize_control_tokens": False}}
    with pytest.raises(peg.Error, match="option of the server"):
        openai.read_request(body).prepare(chat_formats.from_template(CHATML))


def test_a_template_is_paired_with_a_named_format():
    chat_format = chat_formats.from_template(CHATML, format="qwen3")
    prompt, parser = chat_format.prepare([user("A")], TOOLS)
    assert prompt == chat_formats.from_template(CHATML).render([user("A")], TOOLS)
    assert parser.parse("<think>Hm.</think>Here.").reasoning == "Hm."
    assert (chat_format.name, chat_format.warnings) == ("qwen3", ())
    assert pickle.loads(pickle.dumps(chat_format)).render([user("A")], TOOLS) == prompt


def test_a_template_whose_calls_cannot_be_derived_is_paired_with_the_users_own_format():
    source = (
        "{% for m in messages %}<|{{ m.role }}|>{{ m.content }}{% for c in m.tool_calls %}"
        "<do>{{ c.function.arguments | tojson }}@{{ c.function.name | reverse }}</do>{% endfor %}<|end|>"
        "{% endfor %}{{ '<|assistant|>' if add_generation_prompt }}"
    )
    with pytest.raises(peg.Error, match="format="):
        chat_formats.from_template(source)
    prompt, parser = chat_formats.from_template(source, format=turns.ONE_SENTENCE).prepare([user("A")])
    assert prompt == "<|user|>A<|end|><|assistant|>" and "<|end|>" in parser.stop
    assert parser.parse("Thought: so.Here.").content == "Here."


def test_a_marker_of_the_paired_format_in_the_generation_prompt_opens_reasoning():
    source = CHATML + "{{- 'Thought:' if add_generation_prompt and think -}}"
    _, parser = chat_formats.from_template(source, format=turns.ONE_SENTENCE).prepare([user("A")], think=True)
    assert parser.start == "reasoning"


def test_a_format_that_does_not_read_the_templates_calls_is_warned_of():
    assert "cannot be read back" in " ".join(chat_formats.from_template(CHATML, format="glm-4.7").warnings)


@each("method", ["render", "prepare"])
def test_a_format_without_a_template_says_what_to_do(method):
    with pytest.raises(peg.Error, match=r"'qwen3' has no chat template.*from_template\(tokenizer, format="):
        getattr(chat_formats.get("qwen3"), method)([user("A")])
