"""`peg-gbnf check --template` names what would spoil a fine-tune."""

import json

import pytest

from tests.support.command import run
from tests.support.conversations import CHATML, THINKING_CHATML, real_paths

each = pytest.mark.parametrize
HEADER = "'<|im_start|>assistant\\n' if"
END = "{{- '<|im_end|>\\n' -}}\n{%- endfor -%}"


def ending_if(condition):
    return CHATML.replace(END, END.replace("'<|im_end|>\\n'", f"'<|im_end|>\\n' if {condition} else '\\n'"))


def check(template="-", text=""):
    status, output, _ = run("check", "--template", template, "--samples", 1, given=text)
    *findings, verdict = output.replace("\n  ", ": ").splitlines()
    assert verdict == "no counter-example in 1 samples" and len(output.splitlines()) <= 2 * len(findings) + 1
    return status, findings


@each("text", [CHATML, "{{ bos_token }}" + CHATML])
def test_a_sound_template_has_none(text):
    assert check(text=text) == (0, [])


@each(
    ("text", "finding"),
    [
        (
            CHATML.replace(HEADER, HEADER.replace("assistant", "model")),
            "the prompt has '<|im_start|>model\\n', and the",
        ),
        (CHATML.replace(HEADER, HEADER.replace("\\n", "")), "from the header of an answer: it lacks '\\n'"),
        (CHATML.replace(HEADER, "'' if"), "it lacks '<|im_start|>assistant\\n'"),
        (ending_if("not message.tool_calls"), "a last turn with a call has no end token"),
        (
            ending_if("message.role != 'assistant' or not loop.last"),
            "a last turn with an answer has no end token",
        ),
        ("{{ bos_token }}{{ bos_token }}" + CHATML, "the BOS is doubled"),
        ("<s>{{ bos_token }}" + CHATML, "the BOS is doubled"),
        ("<|endoftext|><|endoftext|>" + CHATML, "the BOS is doubled"),
        (ending_if("message.role != 'assistant' or loop.last"), "the history changes as it grows"),
        (
            CHATML.replace("' + message.content -", "' + (message.content if loop.last else '') -"),
            "the history changes",
        ),
    ],
)
def test_each_fault_is_found_alone(text, finding):
    status, (found,) = check(text=text)
    assert status == 1 and found.startswith("fault: ") and finding in found


def test_reasoning_that_is_dropped_is_a_note():
    status, (found,) = check(text=THINKING_CHATML)
    assert status == 0 and found.startswith("note: the history changes as it grows") and "<think>..." in found


def test_a_bos_that_the_tokenizer_adds_too_is_a_note(tmp_path):
    config = {"chat_template": "{{ bos_token }}" + CHATML, "bos_token": "<s>", "add_bos_token": True}
    (tmp_path / "tokenizer_config.json").write_text(json.dumps(config))
    status, (found,) = check(tmp_path)
    assert status == 0 and found.startswith("note: the BOS may be doubled") and "'<s>'" in found


@pytest.mark.slow
@each(
    ("name", "status", "count"),
    [
        ("qwen2.5", 0, 0),
        ("llama-3.1", 0, 0),
        ("phi-3.5-mini", 0, 0),
        ("qwen3", 0, 1),
        ("gpt-oss", 1, 1),
        ("glm-4.6", 1, 2),
    ],
)
def test_real_templates(name, status, count):
    outcome, findings = check(real_paths()[name])
    assert (outcome, len(findings)) == (status, count)
