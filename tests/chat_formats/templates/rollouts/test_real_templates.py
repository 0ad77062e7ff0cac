"""Rollouts in the models' own templates, and random conversations through real tokenizers."""

import functools
import json
import random
import re

import pytest

import chat_formats
from tests.support import tokenizers
from tests.support.conversations import (
    CHATML,
    TOOLS,
    call,
    calling,
    real,
    real_paths,
    result,
    says,
    system,
    user,
)

each, slow = pytest.mark.parametrize, pytest.mark.slow
ASKED = [user("A book, please.")]


@functools.cache
def with_tokenizer(name, kind="byte-level"):
    bare = chat_formats.from_template(CHATML) if name == "chatml" else real(name)
    prompt, parser = bare.prepare(ASKED, TOOLS)
    found = {
        *map(str.strip, bare.stop),
        *parser.markers,
        *re.findall(r"<\|[^<>\s]+\|>|\[/?[A-Z_]+\]", prompt),
    }
    text = CHATML if name == "chatml" else real_paths()[name].read_text(encoding="utf-8")
    tokenizer = tokenizers.for_template(
        kind, text, sorted(it for it in found if re.fullmatch(r"[<\[]\S+[>\]]", it))
    )
    return chat_formats.from_template(tokenizer), tokenizer


def appended(name, reply, following, **options):
    """The text that follows a sampled reply. `following` makes messages of its calls' ids."""
    chat_format, tokenizer = with_tokenizer(name)
    rollout = chat_format.rollout(ASKED, TOOLS, tokenizer=tokenizer)
    message = rollout.add_reply(tokenizer.encode(reply), **options)
    length = len(rollout.ids)
    rollout.add(following(*(it.id for it in message.tool_calls)))
    return tokenizer.decode(rollout.ids[length:])


GLM_CALL = "\n<tool_call>lend\n<arg_key>shelf</arg_key>\n<arg_value>A</arg_value>\n</tool_call>"
GLM_RESULT = "\n<tool_response>\nLent.\n</tool_response><|assistant|>"
GEMMA_CALL = '<|tool_call>call:lend{shelf:<|"|>A<|"|>}<tool_call|>'
GEMMA_RESULT = 'response:lend{value:<|"|>Lent.<|"|>}<tool_response|>'
HARMONY_CALL = ' to=functions.lend<|channel|>commentary json<|message|>{"shelf": "A"}<|call|>'
HARMONY_RESULT = (
    '<|start|>functions.lend to=assistant<|channel|>commentary<|message|>"Lent."<|end|><|start|>assistant'
)
LLAMA_CALL = '{"name": "lend", "parameters": {"shelf": "A"}}'
LLAMA_RESULT = '<|start_header_id|>ipython<|end_header_id|>\n\n"Lent."<|eot_id|>'
LLAMA_HEADER = "<|start_header_id|>assistant<|end_header_id|>\n\n"


@slow
@each(
    ("name", "reply", "text"),
    [
        ("glm-4.6", f"{GLM_CALL}<|observation|>", GLM_RESULT),
        ("glm-4.6", f"{GLM_CALL}<|user|>", f"<|observation|>{GLM_RESULT}"),
        ("gemma-4-e2b", f"Wait.{GEMMA_CALL}<|tool_response>", GEMMA_RESULT),
        ("gemma-4-e2b", f"{GEMMA_CALL}<turn|>", f"<|tool_response>{GEMMA_RESULT}"),
        ("gpt-oss", HARMONY_CALL, HARMONY_RESULT),
        ("gpt-oss", HARMONY_CALL.replace('f":', 'f"'), HARMONY_RESULT),
        ("llama-3.1", f"{LLAMA_CALL}<|eom_id|>", LLAMA_RESULT + LLAMA_HEADER),
        ("apertus", '<|tools_prefix|>[{"lend": {}}]<|tools_suffix|>', "[Lent.]<|assistant_start|>"),
        (
            "mistral-small-3.2",
            "[TOOL_CALLS]lend[CALL_ID]abcdefghi[ARGS]{}</s>",
            "[TOOL_RESULTS]abcdefghi[TOOL_CONTENT]Lent.[/TOOL_RESULTS]",
        ),
    ],
)
def test_a_result_follows_a_call_however_that_ends(name, reply, text):
    assert appended(name, reply, lambda id=None: [result("Lent.", id)]) == text


@slow
def test_each_result_follows_two_calls_in_a_template_that_takes_one():
    text = appended(
        "llama-3.1",
        f"{LLAMA_CALL}; {LLAMA_CALL}<|eot_id|>",
        lambda a, b: [result("Out.", b), result("Lent.", a)],
    )
    assert text == LLAMA_RESULT + LLAMA_RESULT.replace("Lent.", "Out.") + LLAMA_HEADER


@slow
@each(
    ("name", "reply", "following", "text"),
    [
        (
            "gpt-oss",
            "<|channel|>final<|message|>A<|return|>",
            [],
            "<|start|>user<|message|>B<|end|><|start|>assistant",
        ),
        (
            "gpt-oss",
            "<|channel|>final<|message|>A",
            [],
            "<|end|><|start|>user<|message|>B<|end|><|start|>assistant",
        ),
        ("glm-4.6", "A<|user|>", [system("C")], "<|system|>\nC<|user|>\nB<|assistant|>"),
        (
            "gigachat3",
            "A<|message_sep|>\n\n",
            [],
            "user<|role_sep|>\nB<|message_sep|>\n\nassistant<|role_sep|>\n",
        ),
    ],
)
def test_a_user_follows_an_answer_however_that_ends(name, reply, following, text):
    assert appended(name, reply, lambda: [*following, user("B")]) == text


# Random conversations

PLAIN_WORDS = ["word", " and", "é", "漢", "😀", "\n", "\n\n", " ", '"', "\\", "<b>", "{", "7"]


def conversation(rng, words, thinks=False):
    def text():
        return "a" + "".join(rng.choices(words, k=rng.randint(0, 6))) + "z"

    def thought():
        return {"reasoning_content": "a" + "".join(rng.choices(PLAIN_WORDS, k=3)) + "z"} if thinks else {}

    messages = [system("Be brief.")] * rng.randint(0, 1)
    for _ in range(rng.randint(1, 3)):
        messages.append(user(text()))
        for _ in range(rng.randint(0, 2)):
            ids = [f"c{rng.randrange(10**8):08}" for _ in range(rng.randint(1, 2))]
            messages.append(
                calling(*(call(id=id, arguments={"shelf": text()}) for id in ids), content="", **thought())
            )
            messages += [result(text(), id) for id in ids]
        messages.append(says("a" + "".join(rng.choices(PLAIN_WORDS, k=3)) + "z", **thought()))
    return messages


KINDS = each("kind", ["byte-level", "SentencePiece"])


@KINDS
@each(
    "name",
    ["chatml", *(pytest.param(it, marks=slow) for it in ("granite-4.0", "devstral-small", "qwen3-coder"))],
)
def test_where_the_history_stays_the_row_is_that_of_transformers(name, kind):
    chat_format, tokenizer = with_tokenizer(name, kind)
    for seed in range(25):
        messages = [*conversation(random.Random(seed), PLAIN_WORDS), user("Bye.")]
        rollout = chat_format.rollout(messages, TOOLS, tokenizer=tokenizer)
        theirs = tokenizer.apply_chat_template(messages, TOOLS, add_generation_prompt=True, return_dict=False)
        assert rollout.ids == theirs and rollout.difference is None


@KINDS
@each(
    "name", ["chatml", *(pytest.param(it, marks=slow) for it in ("qwen3", "kimi-k2-thinking", "command-r7b"))]
)
def test_a_sampled_row_only_grows_and_data_adds_no_special_token(name, kind):
    chat_format, tokenizer = with_tokenizer(name, kind)
    added, options = tokenizer.added_tokens_decoder, {"tokenizer": tokenizer, "enable_thinking": True}
    spelled = [token.content for token in added.values()]
    for seed in range(25):
        thinks = chat_format.outline.reasoning is not None
        # The two have the same turns, since each choice among words takes one random number.
        messages, calm = (
            conversation(random.Random(seed), it, thinks) for it in (PLAIN_WORDS + spelled, ["x"])
        )
        whole, tidy = (chat_format.rollout(it, TOOLS, **options) for it in (messages, calm))
        assert [id for id in whole.ids if id in added] == [id for id in tidy.ids if id in added]

        replies = [place for place, it in enumerate(messages) if it["role"] == "assistant"]
        rollout = chat_format.rollout(messages[: replies[0]], TOOLS, **options)
        labelled = [*zip(whole.ids, whole.mask, whole.message_indices, strict=True)]
        for place, end in zip(replies, [*replies[1:], len(messages)], strict=True):
            before, ids = rollout.ids, [id for id, is_own, index in labelled if is_own and index == place]
            read, wanted = rollout.add_reply(ids), messages[place]
            assert rollout.ids == before + ids
            assert (read.content.strip(), read.reasoning.strip()) == (
                wanted["content"],
                wanted.get("reasoning_content", ""),
            )
            arguments = [it["function"]["arguments"] for it in wanted.get("tool_calls", ())]
            assert [json.loads(it.arguments) for it in read.tool_calls] == arguments
            if following := messages[place + 1 : end]:
                rollout.add(
                    {key: it for key, it in message.items() if key != "tool_call_id"} for message in following
                )
        assert (rollout.ids, rollout.mask, rollout.kinds) == (whole.ids, whole.mask, whole.kinds)
