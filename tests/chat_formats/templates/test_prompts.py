"""Loading templates from where they live, running them safely, and writing prompts."""

import json
import pickle
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from openai.types.chat import ChatCompletionMessage

import chat_formats
import peg
from tests.chat_formats.templates.derive.test_derivation import (
    QUESTION,
    TEMPLATES,
    TOOLS,
    TRIP,
    openai_message,
)
from tests.support import ROOT
from tests.support.gguf_files import write_metadata

PLAIN = (
    "{{ bos_token }}{% for m in messages %}\n<|{{ m.role }}|>{{ m.content }}{{ eos_token }}\n{% endfor %}\n"
    "{% if add_generation_prompt %}<|assistant|>{% endif %}"
)
PROMPT = "<s><|user|>What now?</s>\n<|assistant|>"
WITH_TOOLS = TEMPLATES["two-openers"].read_text(encoding="utf-8")
TOKENS = {"bos_token": "<s>", "eos_token": {"content": "</s>", "special": True}}


def write(folder, files):
    for name, content in files.items():
        path = folder / name
        path.parent.mkdir(exist_ok=True)
        path.write_text(content if isinstance(content, str) else json.dumps(content), encoding="utf-8")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_files_as_editors_save_them(tmp_path, encoding, line_end):
    path = tmp_path / "model.jinja"
    path.write_bytes(PLAIN.replace("\n", line_end).encode(encoding))
    assert chat_formats.from_template(path) is chat_formats.from_template(PLAIN)


@pytest.mark.parametrize(
    ("files", "entry"),
    [
        ({"tokenizer_config.json": {**TOKENS, "chat_template": PLAIN}}, "tokenizer_config.json"),
        ({"tokenizer_config.json": {**TOKENS, "chat_template": PLAIN}}, ""),
        ({"tokenizer_config.json": TOKENS, "chat_template.jinja": PLAIN}, ""),
        ({"tokenizer_config.json": TOKENS, "chat_template.jinja": PLAIN}, "tokenizer_config.json"),
        ({"tokenizer_config.json": TOKENS, "chat_template.jinja": PLAIN}, "chat_template.jinja"),
        (
            {"tokenizer_config.json": TOKENS, "chat_template.jinja": PLAIN, "tokenizer.json": "oid sha256:0"},
            "",
        ),
        ({"special_tokens_map.json": TOKENS, "chat_template.json": {"chat_template": PLAIN}}, ""),
    ],
)
def test_a_models_files_give_the_template_and_its_tokens(tmp_path, files, entry):
    write(tmp_path, files)
    chat_format = chat_formats.from_template(tmp_path / entry)
    assert (chat_format.render(QUESTION), chat_format.stop) == (PROMPT, ("</s>",))
    assert chat_formats.from_template(tmp_path / entry, eos_token="<end>").stop == ("<end>",)


def test_a_tokenizer():
    tokens = {"bos_token": "<s>", "eos_token": "</s>"}
    tokenizer = SimpleNamespace(chat_template=PLAIN, special_tokens_map=tokens)
    assert chat_formats.from_template(tokenizer).render(QUESTION) == PROMPT


MODEL = {
    "tokenizer.ggml.tokens": ["a", "<s>", "</s>"],
    "tokenizer.ggml.bos_token_id": 1,
    "tokenizer.ggml.eos_token_id": 2,
    "tokenizer.chat_template": PLAIN,
}


@pytest.mark.parametrize("name", ["model.gguf", "MODEL.GGUF", "sha256-0a1b"])
def test_a_gguf_file(tmp_path, name):
    path = write_metadata(tmp_path / name, MODEL | {"tokenizer.chat_template.tool_use": WITH_TOOLS})
    chat_format = chat_formats.from_template(path)
    assert chat_format.render(QUESTION) == PROMPT
    assert chat_format.syntax == chat_formats.from_template(WITH_TOOLS).syntax


@pytest.mark.parametrize(
    ("name", "fields"),
    [
        ("mmproj-f16.gguf", {"general.type": "mmproj"}),
        ("lora.gguf", {"general.type": "adapter", "tokenizer.chat_template": WITH_TOOLS}),
        ("mtp-qwen.gguf", {"tokenizer.chat_template": WITH_TOOLS}),
        ("other-00002-of-00002.gguf", {"split.no": 1}),
    ],
)
def test_another_gguf_file_does_not_hide_the_model_of_a_folder(tmp_path, name, fields):
    write_metadata(tmp_path / name, fields)
    model = write_metadata(tmp_path / "qwen.gguf", MODEL)
    assert chat_formats.from_template(tmp_path) is chat_formats.from_template(model)


def test_a_later_shard_leads_to_the_first(tmp_path):
    later = write_metadata(tmp_path / "model-00002-of-00002.gguf", {"split.no": 1})
    for path in (later, tmp_path):
        with pytest.raises(peg.Error, match=r"in the first, model-00001-of-00002\.gguf"):
            chat_formats.from_template(path)
    write_metadata(tmp_path / "model-00001-of-00002.gguf", MODEL | {"split.no": 0})
    assert chat_formats.from_template(later).render(QUESTION) == PROMPT


@pytest.mark.parametrize("in_files", [False, True])
def test_named_templates(tmp_path, in_files):
    listed = [{"name": "default", "template": PLAIN}, {"name": "tool_use", "template": WITH_TOOLS}]
    files = {"chat_template.jinja": PLAIN, "additional_chat_templates/tool_use.jinja": WITH_TOOLS}
    write(tmp_path, {"tokenizer_config.json": {**TOKENS, "chat_template": None if in_files else listed}})
    write(tmp_path, files if in_files else {})
    chat_format = chat_formats.from_template(tmp_path)
    prompt, parser = chat_format.prepare(QUESTION)
    assert (prompt, parser.stop) == (PROMPT, ("</s>",))
    assert chat_format.render(QUESTION, TOOLS) == chat_formats.from_template(WITH_TOOLS).render(QUESTION)
    assert not chat_formats.from_template(tmp_path, name="default").syntax.calls
    with pytest.raises(peg.Error, match=r"tool_use.*not 'rag'"):
        chat_formats.from_template(tmp_path, name="rag")


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("tokenizer_config.json", b"{", "is not JSON"),
        ("tokenizer_config.json", b"[]", "must hold a JSON object"),
        ("tokenizer_config.json", b"{}", "holds no chat template"),
        ("model.jinja", b"", "holds no chat template"),
        ("model.jinja", b"\x80", "cannot be read"),
        ("model.gguf", b"GGUF but not really", "cannot be read"),
    ],
)
def test_damaged_files_are_named(tmp_path, name, content, cause):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(peg.Error, match=f"{name} {cause}"):
        chat_formats.from_template(tmp_path / name)


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("models/chat_template.jinja", "pass a path as a pathlib.Path"),
        (json.dumps({"chat_template": PLAIN}), "is a JSON file"),
        (Path("no-such-file.jinja"), "no-such-file.jinja cannot be read"),
        (3, "not int"),
        ("{{ 1 }}", "does not write the user's message"),
        ("\n\n{% if %}", "line 3 of the template"),
        ("\n{{ raise_exception('Never.') }}", "line 2 of the template: Never."),
        ("\n{{ 1 / 0 }}", "line 2 of the template: ZeroDivisionError"),
        ("\n{% macro f() %}{{ f() }}{% endmacro %}\n{{ f() }}", "line 2 of the template: the recursion"),
        ("{{ " + "(" * 2000 + "1" + ")" * 2000 + " }}", "nested too deeply"),
        ("{{ messages.__setitem__(0, 1) }}", "line 1 of the template: SecurityError"),
        ("{{ messages.__class__.__name__ }}", "line 1 of the template: SecurityError"),
        ("{% include 'other.jinja' %}", "line 1 of the template"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_bad_sources_name_the_cause_and_the_line(source, cause):
    with pytest.raises(peg.Error, match=cause):
        chat_formats.from_template(source)


def test_what_a_template_must_be_given_is_a_warning():
    chat_format = chat_formats.from_template("{{ 'Today is ' + today }}" + PLAIN)
    assert [word in " ".join(chat_format.warnings) for word in ("eos_token", "variable today")] == [
        True,
        True,
    ]
    assert chat_format.render(QUESTION, today="Monday.").startswith("Today is Monday.")
    with pytest.raises(peg.Error, match="'today' is undefined"):
        chat_format.render(QUESTION)


def test_messages_in_any_of_their_usual_forms_give_one_prompt():
    chat_format = chat_formats.from_template(TEMPLATES["fenced"])
    message = openai_message("Why not.", "", [TRIP])
    function = {"name": TRIP.name, "arguments": TRIP.arguments}
    native = {"role": "assistant", "thinking": "Why not.", "tool_calls": [{"function": function}]}
    parsed = chat_formats.Message(
        "Why not.", "", [chat_formats.ToolCall("a", TRIP.name, json.dumps(TRIP.arguments))]
    )
    before = json.dumps([message, native])
    forms = [message, native, parsed, ChatCompletionMessage.model_validate(message)]
    (prompt,) = {chat_format.render([*QUESTION, form], TOOLS) for form in forms}
    assert "Why not." in prompt
    assert json.dumps(TRIP.arguments) in prompt
    assert json.dumps([message, native]) == before


@pytest.mark.parametrize(
    ("messages", "cause"),
    [
        ("Hello", "messages must be a list"),
        ([], "messages is empty"),
        (["Hello"], r"messages\[0\] must be an object"),
        ([{"role": "user", "content": object()}], "cannot be written as JSON"),
        (
            [{"role": "assistant", "tool_calls": [{"function": {"arguments": "{"}}]}],
            r"messages\[0\].tool_calls\[0\] needs a name",
        ),
        ([{"role": "user", "tool_calls": [{"name": "f"}]}], r"messages\[0\] has calls, but its role"),
        ([{"content": "Hello"}], r"messages\[0\] needs a role"),
    ],
)
def test_bad_messages_name_the_place(messages, cause):
    with pytest.raises(peg.Error, match=cause):
        chat_formats.from_template(TEMPLATES["fenced"]).render(messages)


def test_a_begun_answer_is_continued():
    messages = [*QUESTION, {"role": "assistant", "reasoning_content": "Easy.", "content": "It is"}]
    chat_format = chat_formats.from_template(TEMPLATES["fenced"])
    prompt, parser = chat_format.prepare(messages, continue_final_message=True)
    assert prompt.endswith("<answer>\nIt is")
    assert parser.parse(" late.\n</answer>").content == " late."


def test_a_template_is_derived_once_and_travels_as_its_text():
    chat_format = chat_formats.from_template(WITH_TOOLS)
    assert chat_formats.from_template(TEMPLATES["two-openers"]) is chat_format
    assert pickle.loads(pickle.dumps(chat_format)) is chat_format


def test_without_jinja2_the_error_names_the_extra():
    script = "import sys; sys.modules['jinja2'] = None; from chat_formats import *; from_template('{{ 1 }}')"
    result = subprocess.run(
        [sys.executable, "-c", script], cwd=ROOT, capture_output=True, text=True, check=False
    )
    assert "in from_template" in result.stderr
    assert "peg-gbnf[templates]" in result.stderr.splitlines()[-1]
