"""Any history that a chat API takes becomes a prompt, even in a template that insists on its own order."""

import json
import random
from itertools import count

import pytest

import chat_formats
import peg
from chat_formats.templates.render.habits import Habits
from tests.support.conversations import (
    CHATML,
    IMAGE,
    TOOLS,
    call,
    calling,
    in_order,
    loop,
    real,
    real_paths,
    result,
    says,
    system,
    user,
)

each = pytest.mark.parametrize
slow = pytest.mark.slow

STRICT = """
{%- set first = 1 if messages[0].role == 'system' else 0 %}
{%- set ns = namespace(next='user') %}
{%- if first %}<|system|>{{ messages[0].content }}<|end|>{% endif %}
{%- if not messages[first:] %}{{ raise_exception('A user must speak.') }}{% endif %}
{%- for m in messages[first:] %}
  {%- if m.role == 'tool' %}<|tool|>{{ m.tool_call_id }} {{ m.content }}<|end|>
  {%- elif m.role != ns.next %}{{ raise_exception('Roles must alternate.') }}
  {%- elif m.tool_calls is defined %}
    {%- set c = m.tool_calls[0] %}
    {%- if c.id | length != 9 %}{{ raise_exception('An id has nine characters.') }}{% endif -%}
    <|assistant|><|call|>{"name": "{{ c.function.name }}", "arguments": {{
      c.function.arguments | tojson }}}<|end|>
  {%- elif not m.content %}{{ raise_exception('A turn has text.') }}
  {%- else %}<|{{ m.role }}|>{{ m.content }}<|end|>
    {%- set ns.next = 'user' if m.role != 'user' else 'assistant' %}
  {%- endif %}
{%- endfor %}
{%- if add_generation_prompt %}<|assistant|>{% endif %}
"""


def strictly(*messages):
    return chat_formats.from_template(STRICT).render(messages, TOOLS, False).split("<|end|>")[:-1]


def leniently(*messages, **options):
    return chat_formats.from_template(CHATML).render(messages, TOOLS, **options)


@each(
    ("messages", "turns"),
    [
        ([system("A"), {"role": "developer", "content": "B"}, user("C")], ["<|system|>A\n\nB", "<|user|>C"]),
        ([user("A"), user("B")], ["<|user|>A\n\nB"]),
        ([user("A"), says("B"), says("C")], ["<|user|>A", "<|assistant|>B\n\nC"]),
        ([user("A"), says("B"), system("C")], ["<|user|>A", "<|assistant|>B", "<|user|>C"]),
        (
            [user("A"), says("", reasoning_content="Hm"), user("B")],
            ["<|user|>A", "<|assistant|>OK.", "<|user|>B"],
        ),
        ([user("A"), says("B", tool_calls=[])], ["<|user|>A", "<|assistant|>B"]),
        ([user(""), says("B")], ["<|user|>Go on.", "<|assistant|>B"]),
        ([system("A")], ["<|system|>A", "<|user|>Go on."]),
        ([says("A"), user("B")], ["<|user|>Go on.", "<|assistant|>A", "<|user|>B"]),
    ],
)
def test_turns_are_joined_and_bridged(messages, turns):
    assert strictly(*messages) == turns


THOUGHTS = [
    {"type": "thinking", "thinking": "Hm.", "signature": "s"},
    {"type": "thinking", "thinking": [{"type": "text", "text": "H"}, "m."]},
    {"type": "reasoning", "text": "Hm."},
    {"type": "think", "think": "Hm."},
]


@each("part", THOUGHTS)
def test_reasoning_in_a_part_is_reasoning(part):
    template = STRICT.replace("|>{{ m.content }}", "|>{{ m.reasoning_content }}/{{ m.content }}")
    assert "<|assistant|>Hm./B<|end|>" in chat_formats.from_template(template).render(
        [user("A"), says([part, "B"])]
    )


@slow
def test_reasoning_in_a_part_is_reasoning_in_every_real_template():
    def render(name, turn):
        return real(name).render([user("A"), turn, user("C")], functions="[]", datetime="today")

    for name in real_paths():
        expected = render(name, says("B", reasoning_content="Hm."))
        assert [render(name, says([part, "B"])) for part in THOUGHTS] == [expected] * len(THOUGHTS), name


@slow
def test_instructions_alone_stay_alone_where_they_can():
    assert real("mistral-small-3.2").render([system("A")], None, False).endswith("A[/SYSTEM_PROMPT]")


def test_a_user_interrupts_a_loop_of_calls():
    assert strictly(*loop(), user("Stop."))[2:] == [
        "<|tool|>k3j5h7g9f Lent.",
        "<|assistant|>OK.",
        "<|user|>Stop.",
    ]


def test_a_template_that_takes_the_turns_gets_them_as_they_are():
    prompt = leniently(system("A"), says("B"), user("C"), user("D"), says(""), says("E"))
    assert prompt.count("<|im_start|>user") == 2 and "Go on." not in prompt and "OK." not in prompt


def test_foreign_ids_get_the_templates_shape_and_keep_it():
    def ids(*given):
        rounds = [each for id in given for each in (calling(call(id=id)), result("Lent.", id))]
        return [turn[8:].split()[0] for turn in strictly(user("A"), *rounds) if turn.startswith("<|tool|>")]

    first, own, last = ids("toolu_01Foreign", "k3j5h7g9f", "toolu_01Foreign")
    assert (len(first), own, len(last)) == (9, "k3j5h7g9f", 9) and first != last
    assert ids("toolu_01Foreign") == [first]


THREE = calling(call("Maps", "a"), call("Plays", "b", "count"), call("Essays", "c"))


@each(
    "results",
    [
        [result("Third", "c"), result("First", "a"), result("Second", "b")],
        [result("First", None), result("Second", None), result("Third", None)],
        [result("Second", None), result("First", "a"), result("Third", "unknown")],
        [result("Second", None, name="count"), result("First", None), result("Third", None)],
        [
            result("First", None, name="api.lend"),
            result("Second", "", name="count"),
            result("Third", "", name=""),
        ],
        [result("First", None), result("Third", None), result("Second", None, name="count")],
        [result("Third", "c", name="count"), result("First", "a"), result("Second", "b")],
    ],
    ids=["by id", "by order", "by both", "by name", "unknown names", "name before order", "id before name"],
)
def test_results_follow_in_the_order_of_their_calls(results):
    assert in_order(leniently(user("A"), THREE, *results), "Essays", "First", "Second", "Third")
    assert in_order(
        "".join(strictly(user("A"), THREE, *results)), "Maps", "First", "Plays", "Second", "Essays", "Third"
    )


def test_a_missing_result_leaves_no_gap_for_the_next_to_fill():
    assert in_order(leniently(user("A"), THREE, result("Second", "b")), "(no result)", "Second")


def test_a_result_is_never_given_to_a_call_that_it_does_not_name():
    prompt = leniently(user("A"), THREE, result("First", "a"), result("Again", "a"), result("Third", "c"))
    assert in_order(prompt, "First\n\nAgain", "(no result)", "Third")
    prompt = leniently(user("A"), THREE, *(result(text, None, name="count") for text in ("Second", "Again")))
    assert in_order(prompt, "(no result)", "Second\n\nAgain")


def test_names_tell_calls_with_one_id_apart():
    both = calling(call(), call(name="count"))
    assert in_order(leniently(user("A"), both, result("Two", name="count"), result("One")), "One", "Two")


@each("between", [says("It runs."), calling(call(id="other"))])
def test_a_further_result_does_not_change_what_the_model_has_read(between):
    earlier = [*loop("Started."), between]
    prompt = leniently(*earlier, result("Finished."))
    assert prompt.startswith(leniently(*earlier, add_generation_prompt=False))
    assert prompt.endswith("user\nResult of lend:\n\nFinished.<|im_end|>\n<|im_start|>assistant\n")


def test_a_result_joins_its_call_across_other_messages():
    assert in_order(
        leniently(user("A"), calling(), user("Hurry."), result("Lent.")), "Poetry", "Lent.", "Hurry."
    )


def test_ids_that_begin_anew_in_each_turn_pair_within_it():
    both = calling(call("Maps", "0"), call("Plays", "1"))
    messages = [user("A"), both, result("One", "0"), both, result("Four", "1"), result("Three", "0")]
    assert in_order(leniently(*messages), "One", "Three", "Four")


@each("arguments", ['{"shelf": "Poe', '"Poetry"', '["Poetry"]'])
def test_broken_arguments_stay_visible(arguments):
    messages = [user("A"), calling(call(arguments=arguments)), result("No JSON.")]
    assert json.dumps({"invalid_arguments": arguments}) in strictly(*messages)[1]


def test_a_call_that_broke_in_our_own_message_stays_visible():
    parser = chat_formats.from_template(CHATML).parser(TOOLS)
    message = parser.parse('<tool_call>\n{"name": "lend", "arguments": {"shelf": Odes & more}}\n</tool_call>')
    assert in_order(leniently(user("A"), message, user("Again.")), 'lend {"shelf"', "Odes & more", "Again.")


def test_an_error_names_the_place_in_the_callers_list():
    with pytest.raises(peg.Error, match=r"'image_url' part of messages\[3\]"):
        strictly(system("A"), system("B"), says("C"), user([IMAGE]))


def test_documents_that_the_template_does_not_read_are_an_error():
    with pytest.raises(peg.Error, match="reads no documents"):
        leniently(user("A"), documents=[{"title": "Odes", "text": "On loan."}])


def test_the_callers_messages_are_not_changed():
    messages = [user("A"), user("B"), calling(call(id=None)), result("Lent.", None)]
    before = json.dumps(messages)
    strictly(*messages)
    assert json.dumps(messages) == before


@each(("place", "loss"), [(2, r"messages\[2\], of role 'tool'"), (3, r"messages\[3\].tool_calls\[0\]")])
@each("text", ["Yes", "Yes, and so on at some length."])
def test_a_loss_that_no_sample_shows_is_an_error_though_the_text_is_elsewhere(place, loss, text):
    skipping = f"{{%- if loop.length > 6 and loop.index0 == {place} %}}{{%- elif m.role == 'tool' %}}"
    chat_format = chat_formats.from_template(STRICT.replace("{%- if m.role == 'tool' %}", skipping))
    with pytest.raises(peg.Error, match=f"leaves out {loss}"):
        chat_format.render([user(text), *[calling(call(text)), result(text)] * 3], TOOLS)


# Random conversations


def conversation(rng, has_calls):
    """Messages as clients send them, and the words of users and tools in the order that they must keep."""
    words, ordered = (f"Word{number}x" for number in count()), []

    def word():
        ordered.append(next(words))
        return ordered[-1]

    messages = [system(next(words)) for _ in range(rng.randrange(3))]
    for kind in rng.choices(["user", "says", "empty", "late", *["calls"] * has_calls], k=rng.randrange(6)):
        if kind == "calls":
            calls = [
                call(next(words), rng.choice([f"{n}", f"toolu_{next(words)}"]))
                for n in range(rng.randint(1, 3))
            ]
            results = [result(word(), it["id"]) for it in calls]
            texts = {"content": rng.choice([None, "Wait."]), "reasoning_content": rng.choice([None, "Hm."])}
            messages += [calling(*calls, **texts), *rng.sample(results, len(results))]
        elif kind == "late" and any(it["role"] != "system" for it in messages):
            messages.append(system(word()))
        elif kind == "user":
            messages.append(user(rng.choice([text := word(), [{"type": "text", "text": text}, IMAGE]])))
        else:
            messages.append(says("" if kind == "empty" else "Here."))
    return [*messages, user(word())], ordered


def assert_takes_any_conversation(chat_format, seeds):
    for seed in range(seeds):
        messages, ordered = conversation(random.Random(seed), chat_format.has_calls)
        tools = TOOLS if chat_format.has_calls and seed % 4 else None
        prompt = chat_format.render(messages, tools, placeholders=True, functions="[]", datetime="today")
        assert in_order(prompt, *ordered), seed
        assert prompt.count("Word") >= sum(json.dumps(it.get("content")).count("Word") for it in messages)


def test_a_strict_template_takes_any_conversation():
    assert_takes_any_conversation(chat_formats.from_template(STRICT), 200)


@slow
def test_every_real_template_takes_any_conversation():
    for name in real_paths():
        assert_takes_any_conversation(real(name), 25)


# Real templates


@each("name", ["mistral-nemo", "gemma-2"])
def test_two_turns_of_the_user_are_one_where_roles_must_alternate(name):
    assert real(name).render([user("A"), user("B")]) == real(name).render([user("A\n\nB")])


@slow
@each("name", ["qwen3.5", "gpt-oss", "deepseek-v4", "minimax-m3", "glm-4.7-flash", "qwen3"])
def test_a_late_instruction_keeps_the_cached_prefix(name):
    earlier = [system("Be brief."), *loop("On loan."), system("Budget: 9."), *loop()[1:]]
    before, after = (real(name).render(it, TOOLS) for it in (earlier, [*earlier, system("Budget: 8.")]))
    assert after.startswith(before[: before.index("On loan.")]) and in_order(after, "Lent.", "Budget: 8.")


@slow
@each(
    ("name", "reply"),
    [
        (
            "glm-4.7-flash",
            "Hm.</think><tool_call>lend<arg_key>shelf</arg_key><arg_value>Maps</arg_value></tool_call>",
        ),
        (
            "deepseek-v4",
            'Wait.\n\n<｜DSML｜tool_calls>\n<｜DSML｜invoke name="lend">\n'
            '<｜DSML｜parameter name="shelf" string="true">Maps</｜DSML｜parameter>\n'
            "</｜DSML｜invoke>\n</｜DSML｜tool_calls>",
        ),
    ],
)
def test_the_next_prompt_goes_on_from_the_reply(name, reply):
    prompt, parser = real(name).prepare([user("A")], TOOLS)
    message = parser.parse(reply)
    later = real(name).render([user("A"), message, result("Lent.", message.tool_calls[0].id)], TOOLS)
    assert later.startswith(prompt + reply)


@slow
@each("name", ["qwen3.5", "minimax-m3", "gemma-4-31b", "gpt-oss", "k2-horizon", "kimi-k2-thinking"])
@each("key", ["reasoning_content", "reasoning"])
@each("text", [None, "Wait."])
def test_the_reasoning_before_a_call_comes_back(name, key, text):
    messages = [user("A"), calling(content=text, **{key: "Try the odes."}), result("Lent.")]
    assert "Try the odes." in real(name).render(messages, TOOLS)


@slow
@each(("name", "header"), [("gemma-4-31b", "response:{}"), ("gpt-oss", "functions.{} to=")])
def test_a_result_without_an_id_has_the_name_of_its_tool(name, header):
    turn = calling(call(id=None), call(id=None, name="count"))
    prompt = real(name).render([user("A"), turn, result("One", None), result("Two", None)], TOOLS)
    assert in_order(prompt, header.format("lend"), "One", header.format("count"), "Two")


@slow
@each(("name", "second"), [("kimi-k2", "functions.lend:0"), ("kimi-k2-thinking", "functions.lend:1")])
def test_an_id_that_names_the_tool_is_the_same_in_call_and_result(name, second):
    prompt = real(name).render([user("A"), calling(call(name="count")), result("Two."), *loop()[1:]], TOOLS)
    assert (prompt.count("functions.count:0"), prompt.count(second)) == (2, 2)


@slow
def test_an_image_moves_out_of_a_first_turn_that_the_template_joins_to_its_tools():
    prompt = real("llama-4").render([user(["A", IMAGE]), says("B"), user(["C", IMAGE])], TOOLS)
    assert in_order(prompt, "A\n[image follows]", "<|image|>", "C<|image|>")


@slow
@each("name", ["mistral-small-3.2", "reka-edge"])
def test_more_images_take_no_more_renderings(name, monkeypatch):
    def renderings(rounds):
        turns = [user(["A", IMAGE]), says("B"), user([IMAGE, "A"]), *loop(["Shot.", IMAGE])[1:], says("C")]
        counter = count()
        monkeypatch.setattr(Habits, "render", lambda *given: (next(counter), render(*given))[1])
        real(name).render([*turns * rounds, user([IMAGE])], TOOLS)
        return next(counter)

    render = Habits.render
    assert renderings(4) >= renderings(20)


@slow
def test_a_result_without_its_call_becomes_the_users():
    prompt = real("gpt-oss").render([user("A"), says("B"), result("Lent.", None, name="lend")], TOOLS)
    assert "<|start|>user<|message|>Result of lend:\n\nLent." in prompt


@slow
@each("name", ["qwen3.5", "glm-4.7-flash", "gemma-4-31b", "gpt-oss"])
def test_a_begun_answer_is_continued_with_thinking_on(name):
    options = {"continue_final_message": True, "enable_thinking": True}
    prompt, parser = real(name).prepare([user("A"), says("It is on")], **options)
    assert prompt.endswith("It is on") and parser.parse(" loan.").content == " loan."


@slow
@each("name", ["qwen3.5", "glm-4.7-flash"])
def test_begun_reasoning_is_continued_or_closed(name):
    _, parser = real(name).prepare([user("A"), says("<think>Odes.</think>")], continue_final_message=True)
    assert parser.parse("Here.").content == "Here."
    messages = [user("A"), says("", reasoning_content="Try the")]
    prompt, parser = real(name).prepare(messages, continue_final_message="reasoning_content")
    assert prompt.endswith("Try the") and parser.parse(" odes.</think>Here.").content == "Here."


@slow
@each("name", ["gemma-4-31b", "gpt-oss"])
@each("key", ["description", "type", "items"])
def test_a_parameter_may_have_the_name_of_a_keyword(name, key):
    properties = {key: {"type": "string", "description": "Its own."}, "other": {"description": "Untyped."}}
    tool = {
        "name": "file",
        "description": "A tool.",
        "parameters": {"type": "object", "properties": properties},
    }
    prompt = real(name).render([user("A")], [tool])
    assert "Its own." in prompt and "Untyped." in prompt
