"""A rollout only grows, keeps what was sampled, and masks just the model's own tokens."""

import copy
import inspect
import itertools
import json
import pickle
import subprocess
import sys

import pytest

import chat_formats
import peg
from chat_formats.templates.rollouts.setup import _PARSER_OPTIONS
from chat_formats.templates.sandbox.environment import Template
from tests.support import outside, tokenizers, turns
from tests.support.conversations import (
    CHATML,
    IMAGE,
    THINKING_CHATML,
    TOOLS,
    call,
    calling,
    loop,
    result,
    says,
    system,
    user,
)

each = pytest.mark.parametrize
ASKED = [user("A book, please.")]
CALL = '<tool_call>\n{"name": "lend", "arguments": {"shelf": "Poetry"}}\n</tool_call>'
END, HEADER = "<|im_end|>", "<|im_start|>assistant\n"
AFTER_CALL = f"\n<|im_start|>user\nThe tool says: Lent.{END}\n{HEADER}"


@pytest.fixture(scope="module")
def tokenizer():
    return tokenizers.for_chatml()


def begin(messages=ASKED, template=CHATML, **options):
    tokenizer = tokenizers.for_chatml(template=template)
    return chat_formats.from_template(tokenizer).rollout(messages, TOOLS, tokenizer=tokenizer, **options)


def sample(rollout, text, **options):
    return rollout.add_reply(tokenizers.for_chatml().encode(text), **options)


def runs(ids, labels):
    """The text of each run of tokens that have one label."""
    groups = itertools.groupby(zip(ids, labels, strict=True), lambda pair: pair[1])
    return [(label, tokenizers.for_chatml().decode([id for id, _ in run])) for label, run in groups]


def texts(rollout):
    """The stretches after the first prompt: a reply, a prompt, and so on."""
    return [text for _, text in runs(rollout.ids, rollout.mask)][1:]


def test_a_conversation_is_a_training_example(tokenizer):
    rollout = begin(messages := [*loop(), says("Here.")], add_generation_prompt=False)
    assert texts(rollout) == [CALL + END, AFTER_CALL, f"Here.{END}"]
    messages[1]["tool_calls"][0]["function"]["arguments"] = {"shelf": "Poetry"}
    assert rollout.ids == tokenizer.apply_chat_template(messages, TOOLS, return_dict=False)[:-1]
    assert rollout.difference is None


def test_sampled_ids_stay_as_no_tokenizer_would_cut_them(tokenizer):
    rollout, compact = begin(), CALL.replace(": ", ":")
    pieces = ["<tool_call>", *compact.removeprefix("<tool_call>"), END]
    before, sampled = rollout.ids, [id for piece in pieces for id in tokenizer.encode(piece)]
    (made,) = rollout.add_reply(sampled).tool_calls
    rollout.add([result("Lent.", made.id)])
    after = tokenizer.encode(AFTER_CALL)
    assert rollout.ids == before + sampled + after
    assert rollout.mask == [0] * len(before) + [1] * len(sampled) + [0] * len(after)
    assert rollout.difference.startswith("in messages[1], the row has '\"lend")


@each(
    ("text", "truncated", "status", "closer"),
    [
        (CALL, False, "complete", END),
        (CALL[:40], True, "truncated", END),
        (CALL[:43] + END, False, "truncated", ""),
        (CALL.replace('f":', 'f"') + END, False, "malformed", ""),
        (CALL + "<|endoftext|>", False, "complete", ""),
    ],
)
def test_a_reply_that_is_broken_or_lacks_its_end_is_kept_and_closed(text, truncated, status, closer):
    rollout = begin()
    assert sample(rollout, text, truncated=truncated).status == status
    rollout.add([result("Lent.")])
    assert texts(rollout) == [text, closer + AFTER_CALL]


def test_a_broken_call_is_text_in_its_message_without_the_end_of_turn():
    rollout = begin()
    sample(rollout, CALL.replace('f":', 'f"') + END)
    assert rollout.messages[1]["content"].endswith('"Poetry"}}\n</tool_call>')


@each("written", [True, False])
@each("header", ["'User:'", "'[Round ' ~ loop.index ~ ']'"])
def test_turns_without_an_end_token_are_apart_as_in_the_template(tokenizer, header, written):
    template = (
        "{% for it in messages %}{{ '\\n\\n' if not loop.first }}"
        f"{{{{ {header} if it.role == 'user' else 'Bot:' }}}}"
        " {{ it.content }}{% endfor %}{{ '\\n\\nBot:' if add_generation_prompt }}"
    )
    chat_format = chat_formats.from_template(template)
    rollout = chat_format.rollout(ASKED, tokenizer=tokenizer)
    for _ in range(3):
        rollout.add([says("Here.")]) if written else sample(rollout, " Here.", truncated=True)
        rollout.add(ASKED)
    assert tokenizer.decode(rollout.ids) == chat_format.render([*ASKED, *[says("Here."), *ASKED] * 3])


def test_an_end_token_that_the_decoder_would_change_is_not_doubled():
    end = "<｜end▁of▁turn｜>"
    tokenizer = tokenizers.for_template("sentencepiece", CHATML.replace(END, end), ["<|im_start|>", end])
    chat_format = chat_formats.from_template(tokenizer)
    rollout = chat_format.rollout([*ASKED, says("Here.")], tokenizer=tokenizer)
    rollout.add(ASKED)
    assert rollout.ids == chat_format.render(rollout.messages).tokens(tokenizer)


def test_a_lone_surrogate_is_refused_with_its_place(tokenizer):
    messages, chat_format = [user("Cut \ud83d")], chat_formats.from_template(tokenizer)
    with pytest.raises(chat_formats.RequestError, match=r"lone surrogate.*Cut \\ud83d"):
        begin(messages)
    with pytest.raises(chat_formats.RequestError, match=r"lone surrogate.*Cut \\ud83d"):
        chat_format.render(messages).tokens(tokenizer)


def test_an_end_of_turn_that_the_model_only_spells_closes_nothing(tokenizer):
    rollout = begin()
    rollout.add_reply([id for piece in ("Here.<", "|im_end|>") for id in tokenizer.encode(piece)])
    length = len(rollout.ids)
    rollout.add(ASKED)
    assert rollout.ids[length] == tokenizer.convert_tokens_to_ids(END)


def test_a_reply_that_was_cut_off_may_go_on():
    rollout = begin()
    sample(rollout, CALL[:30], truncated=True)
    assert sample(rollout, CALL[30:] + END).tool_calls[0].name == "lend"
    assert texts(rollout) == [CALL + END] and len(rollout.messages) == 2


def test_a_batchs_padding_is_not_the_models(tokenizer):
    rollout, torch = begin(), outside.module("torch")
    assert tokenizer.pad_token == END
    assert rollout.add_reply(torch.tensor(tokenizer.encode("Here." + END * 4))).content == "Here."
    assert texts(rollout) == [f"Here.{END}"]


def test_an_empty_reply_and_an_id_past_the_vocabulary_are_taken(tokenizer):
    rollout = begin()
    assert rollout.add_reply([]).content == ""
    rollout.add([])
    assert rollout.add_reply([len(tokenizer) + 7]).content == ""
    rollout.add(ASKED)
    assert sum(rollout.mask) == 1 and len(rollout.kinds) == len(rollout.message_indices) == len(rollout.ids)


@each("ids", ["Here.", [[1, 2]], [1.5], [3, -100], [3, 2**40], None])
def test_what_is_no_row_of_ids_is_refused(ids):
    with pytest.raises(chat_formats.RequestError, match=r"one row of token ids|ids\[1\] is \S+, which"):
        begin().add_reply(ids)


def test_a_step_out_of_turn_or_one_that_fails_adds_nothing():
    rollout = begin()
    with pytest.raises(chat_formats.RequestError, match="at once"):
        rollout.add(ASKED)
    sample(rollout, f"Here.{END}")
    before = rollout.ids, rollout.messages
    with pytest.raises(chat_formats.RequestError, match="ends in a reply"):
        sample(rollout, "More.")
    with pytest.raises(chat_formats.RequestError, match=r"messages\[5\] cannot be written"):
        rollout.add([*loop(), says("Here.", reasoning_content="Hm.")])
    with pytest.raises(peg.Error):
        rollout.add([user([IMAGE])])
    with pytest.raises(chat_formats.RequestError, match=r"messages\[3\] must be an object"):
        rollout.add([*ASKED, None])
    assert (rollout.ids, rollout.messages) == before


def test_a_message_that_the_template_drops_is_an_error():
    rollout = begin(
        [*ASKED, says("Here.")], CHATML.replace("in messages", "in messages if message.role != 'judge'")
    )
    with pytest.raises(chat_formats.RequestError, match=r"leaves out messages\[2\]"):
        rollout.add([{"role": "judge", "content": "a"}])


def test_bad_options_are_refused():
    with pytest.raises(chat_formats.RequestError, match="must end in the assistant's message"):
        begin(add_generation_prompt=False)
    with pytest.raises(chat_formats.RequestError, match="not str"):
        chat_formats.from_template(CHATML).rollout(ASKED, tokenizer="gpt2")


def test_the_options_of_prepare_hold_in_every_turn(tokenizer):
    options = {"tool_choice": "required", "mend": True, "response_format": {"type": "json_object"}}
    options["vocabulary"] = peg.Vocabulary.from_tokenizer(tokenizer)
    rollout = begin(loop(), **options)
    prompt, parser = chat_formats.from_template(tokenizer).prepare(loop(), TOOLS, **options)
    assert rollout.ids == prompt.tokens(tokenizer) and rollout.parser is parser
    assert sample(rollout, CALL.replace('"}}', '",}}') + END).notes[0].kind.is_repair


def test_a_continued_message_is_prompt_as_far_as_it_was_given():
    rollout = begin([*loop(), says("It is")], continue_final_message=True)
    sample(rollout, f" lent.{END}")
    rollout.add([user("Thanks.")])
    assert texts(rollout)[1:3] == [f"{AFTER_CALL}It is", f" lent.{END}"]
    assert rollout.messages[3:] == [says("It is lent."), user("Thanks.")] and rollout.difference is None


@each("prompts", ["add_generation_prompt", "add_generation_prompt and messages[-1].role != 'assistant'"])
def test_a_greeting_is_prompt_and_two_replies_in_a_row_have_a_header_each(prompts):
    template = CHATML.replace("add_generation_prompt", prompts)
    rollout = begin([says("Hello."), *ASKED, says("Wait."), calling()], template)
    assert texts(rollout) == [f"Wait.{END}", f"\n{HEADER}", CALL + END]


def test_results_stand_in_the_order_of_their_calls_and_a_late_one_answers_no_other():
    rollout = begin([*ASKED, calling(call(id="a"), call(id="b"), call(id="c", name="count"))])
    rollout.add([result("Second.", "b"), result("First.", "a"), calling(call(id="d")), result("Late.", "c")])
    first, second = texts(rollout)[1::2]
    assert first.index("First.") < first.index("Second.")
    assert second == f"\n<|im_start|>user\nResult of count:\n\nLate.{END}\n{HEADER}"
    assert [index for index, _ in runs(rollout.ids, rollout.message_indices)] == [0, 1, 3, 2, 4, 5, 6]


def test_each_token_has_its_message():
    rollout = begin([system("Be brief."), *ASKED])
    sample(rollout, "Whi", truncated=True)
    rollout.add([user("Any."), user("Quick.")])
    assert runs(rollout.ids, rollout.message_indices)[1:] == [
        (1, f"<|im_start|>user\nA book, please.{END}\n"),
        (2, f"{HEADER}Whi{END}"),
        (3, f"\n<|im_start|>user\nAny.{END}\n"),
        (4, f"<|im_start|>user\nQuick.{END}\n"),
        (5, HEADER),
    ]


@each("made", [CALL, CALL.replace('f":', 'f"')])
def test_each_token_has_its_kind(made):
    rollout = begin(template=THINKING_CHATML)
    sample(rollout, f"<think>𓀀 Hm 𓀀</think>𓀁 Wait.{made}{END}")
    assert runs(rollout.ids, rollout.kinds)[1:] == [
        ("markup", "<think>"),
        ("reasoning", "𓀀 Hm 𓀀"),
        ("markup", "</think>"),
        ("content", "𓀁 Wait."),
        ("call", made),
        ("markup", END),
    ]


def test_it_says_where_a_server_drops_reasoning_and_gives_a_row_for_each_turn(tokenizer):
    messages = [
        *ASKED,
        says("Which?", reasoning_content="Hm."),
        user("Any."),
        says("Here.", reasoning_content="So."),
    ]
    assert begin(messages[:2], THINKING_CHATML).difference is None
    rollout = begin(messages, THINKING_CHATML)
    assert texts(rollout)[::2] == [f"<think>Hm.</think>Which?{END}", f"<think>So.</think>Here.{END}"]
    assert rollout.difference.startswith("in messages[1], the row has '<think>Hm.</think>Which?")
    for row, count, reply in zip(rollout.turns(), (1, 3), texts(rollout)[::2], strict=True):
        options = {"chat_template": THINKING_CHATML, "add_generation_prompt": True, "tokenize": False}
        served = tokenizer.apply_chat_template(messages[:count], TOOLS, **options)
        assert runs(row.ids, row.mask) == [(0, served), (1, reply)]
        assert dict(runs(row.ids, row.kinds))["reasoning"] == messages[count]["reasoning_content"]


@each("kind", ["byte-level", "SentencePiece"])
@each("flag", ["special", "lstrip", "rstrip", "single_word", "normalized"])
def test_the_prompt_of_each_row_has_the_ids_of_its_whole_text(kind, flag):
    tokenizer = tokenizers.for_template(kind, CHATML, ["<|im_start|>"])
    tokenizer.add_tokens([outside.module("tokenizers").AddedToken(END, **{"normalized": False, flag: True})])
    messages = [user("A book "), says("Which"), user(f"Any {END}"), says("Here. "), user(" So."), says("So.")]
    chat_format = chat_formats.from_template(tokenizer)
    rows = chat_format.rollout(messages, tokenizer=tokenizer).turns()
    for row, count in zip(rows, (1, 3, 5), strict=True):
        assert row.ids[: row.mask.index(1)] == chat_format.render(messages[:count]).tokens(tokenizer)


def test_the_rows_share_the_work_of_encoding_their_history(tokenizer, monkeypatch):
    messages = [it for number in range(10) for it in (user(f"Book {number}, please."), says("Here."))]
    rollout, encoded, encode = begin(messages), [], type(tokenizer).__call__

    def recording(self, texts, **options):
        encoded.extend(texts)
        return encode(self, texts, **options)

    monkeypatch.setattr(type(tokenizer), "__call__", recording)
    assert len(rollout.turns()) == 10
    assert "".join(encoded).count("Book 0") == 1


@each("branch", [chat_formats.Rollout.copy, copy.copy, copy.deepcopy])
def test_a_copy_goes_on_by_itself(branch):
    rollout = begin(loop())
    before, other = rollout.ids, branch(rollout)
    sample(other, f"Here.{END}")
    other.add(ASKED)
    rollout.ids.clear(), rollout.messages[0].clear()
    assert (rollout.ids, rollout.messages) == (before, loop())
    rollout.add([says("There.")])
    assert (texts(rollout)[2], texts(other)[2]) == (f"There.{END}", f"Here.{END}")


@pytest.mark.slow
def test_it_goes_on_in_another_process():
    rollout, more = begin([user(END), calling()]), [result(END), says("Here.")]
    script = f"import pickle, sys; it = pickle.load(sys.stdin.buffer); it.add({more}); print(it.ids)"
    done = subprocess.run([sys.executable, "-c", script], input=pickle.dumps(rollout), capture_output=True)
    rollout.add(more)
    assert json.loads(done.stdout) == rollout.ids


def test_a_late_round_renders_no_more_than_an_early_one(monkeypatch):
    rollout, sizes, render = begin(loop()), [], Template.render
    monkeypatch.setattr(
        Template, "render", lambda self, given: sizes.append(len(given["messages"])) or render(self, given)
    )
    for _ in range(20):
        rollout.add(loop()[1:])
    assert sizes == sizes[:2] * 20


@each(
    "header",
    [
        "'Round ' ~ messages | length",
        "(messages | length if numbered else '')",
        "'Tools ' ~ (tools or []) | length",
        "('/no_think' if '/no_think' in messages | map(attribute='content') | join else '/think')",
    ],
)
def test_a_template_that_looks_back_gets_what_it_looks_at(header):
    template = CHATML.replace(
        "'<|im_start|>assistant\\n' if", f"'<|im_start|>' ~ {header} ~ ' assistant\\n' if"
    )
    messages = [*ASKED, *(it for text in ("A /no_think", "B", "C") for it in (says("Here."), user(text)))]
    rollout = begin(messages[:1], template, numbered=True)
    for message in messages[2::2]:
        sample(rollout, f"Here.{END}")
        rollout.add([message])
    served = chat_formats.from_template(template).render(messages, TOOLS, numbered=True)
    assert texts(rollout)[-1].rpartition("<|im_start|>")[2] == served.rpartition("<|im_start|>")[2]


def test_a_late_instruction_that_lists_the_tools_lists_all():
    listing = "(message.content ~ tools | length if message.role == 'system' else message.content or '')"
    template = CHATML.replace("(message.content or '')", listing)
    rollout = begin([*ASKED, says("Here."), system("Tools: "), *ASKED], template)
    assert f"Tools: {len(TOOLS)}" in texts(rollout)[1]


def test_each_option_of_prepare_goes_to_the_parser():
    options = inspect.signature(chat_formats.TemplateFormat.prepare).parameters.keys()
    assert options - {"self", "messages", "tools", "response_format", "variables"} == {*_PARSER_OPTIONS}


@pytest.mark.slow
def test_the_example_samples_a_call_and_an_answer():
    outside.module("torch"), outside.module("transformers")
    printed = json.loads(turns.run_example("sample_a_rollout.py")[-1])
    _, called, _, answer = printed["messages"]
    turns.assert_calls_for_weather(called)
    assert "23" in answer["content"]
    assert printed["trained"].endswith(f"</tool_call><|end_of_text|>{answer['content']}<|end_of_text|>")
