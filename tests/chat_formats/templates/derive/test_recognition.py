"""Which named format a template gets, and what that costs."""

import json
import subprocess
import sys

import pytest

import chat_formats
from chat_formats.models import MODULES
from chat_formats.templates.derive.recognition import INDEX, fixed_texts
from tests.chat_formats.templates.derive.test_derivation import HERMES
from tests.chat_formats.templates.derive.test_oddities import TIMER, TIMER_JSON, accepts, keeps_promises, read

CHANNELS = (
    "{% for m in messages %}<|start|>{{ m.role }}"
    "{% if m.role != 'assistant' %}<|message|>{{ m.content }}<|end|>{% else %}"
    "{% if m.thinking %}<|channel|>analysis<|message|>{{ m.thinking }}<|end|><|start|>assistant{% endif %}"
    "{% if m.tool_calls %}{% set f = m.tool_calls[0].function %} to=functions.{{ f.name }}"
    "<|channel|>commentary json<|message|>{{ f.arguments | tojson }}<|call|>"
    "{% else %}<|channel|>final<|message|>{{ m.content }}<|return|>{% endif %}"
    "{% endif %}{% endfor %}{% if add_generation_prompt %}<|start|>assistant{% endif %}"
)


@pytest.mark.parametrize(
    "edit", [("{{ f.name }}", "{{ f.name }} "), ("<|call|>", "<|end|>"), ("<|call|>", "<|go|>")]
)
def test_a_small_edit_keeps_the_quirks_and_stops_of_the_named_format(edit):
    chat_format = chat_formats.from_template(CHANNELS.replace(*edit))
    assert chat_format.recognized == "gpt-oss"
    assert {"<|call|>", "<|return|>"} <= {*chat_format.stop}
    assert not any("read back" in warning for warning in chat_format.warnings)
    usual = '<|channel|>commentary to=functions.set_timer <|constrain|>json<|message|>{"minutes": 5}'
    assert read(chat_format, usual) == ("", "", [TIMER])
    assert accepts(chat_format, usual)
    assert keeps_promises(chat_format)


SEVERAL_CALLS = CHANNELS.replace(
    "set f = m.tool_calls[0].function", "for f in m.tool_calls | map(attribute='function')"
).replace("<|call|>", "{{ '<|call|>' if loop.last else '<|end|><|start|>assistant' }}{% endfor %}")


@pytest.mark.parametrize(
    ("source", "name"),
    [
        (CHANNELS.replace(" json", " <|constrain|>json"), "gpt-oss"),
        (SEVERAL_CALLS.replace(" json", " <|constrain|> json"), "llm-jp-4.1"),
    ],
)
def test_llm_jp_is_told_from_gpt_oss(source, name):
    chat_format = chat_formats.from_template(source)
    assert chat_format.recognized == name
    assert chat_format.syntax.calls == chat_formats.get(name).syntax.calls


@pytest.mark.parametrize("closer", ["\\n<|call_end|>", " </tool_call>"])
def test_a_small_edit_may_end_calls_in_another_way(closer):
    source = (
        "{% for m in messages %}{{ '<|im_start|>' ~ m.role ~ '\\n' ~ m.content }}{% for c in m.tool_calls %}"
        f"{{{{ '\\n<tool_call>\\n' ~ c.function | tojson ~ '{closer}' }}}}{{% endfor %}}"
        "<|im_end|>{% endfor %}{{ '<|im_start|>assistant\\n' if add_generation_prompt }}"
    )
    chat_format = chat_formats.from_template(source)
    assert (chat_format.recognized, chat_format.warnings) == ("hermes", ())
    assert read(chat_format, f"<tool_call>\n{TIMER_JSON}\n</tool_call>") == ("", "", [TIMER])
    assert keeps_promises(chat_format)


def test_the_index_of_fixed_texts_is_up_to_date(request):
    lines = (f'"{name}": {json.dumps(fixed_texts(name), ensure_ascii=False)}' for name in sorted(MODULES))
    text = "{\n" + ",\n".join(lines) + "\n}\n"
    if request.config.getoption("--snapshot-update"):
        INDEX.write_text(text, encoding="utf-8")
    assert INDEX.read_text(encoding="utf-8") == text, "run pytest --snapshot-update"


def test_formats_with_other_markers_are_not_loaded():
    code = f"import sys, chat_formats; chat_formats.from_template({HERMES!r}); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert "chat_formats.models.hermes" in loaded
    assert "chat_formats.models.gemma" not in loaded
