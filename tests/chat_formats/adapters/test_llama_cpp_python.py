"""The chat handler on a stand-in for `Llama`. The tests with the real one are in `tests/full`."""

import pytest

import peg
from chat_formats.adapters import llama_cpp_python
from tests.support import turns

PLAIN = (
    "{% for m in messages %}[{{ m.role }}]{{ m.content }}[end]{% endfor %}"
    "{{ '[assistant]' if add_generation_prompt }}"
)


class FullLlama:
    """It has no room for a reply, so a request ends once its prompt is known."""

    def __init__(self, metadata):
        self.metadata, self.prompt = metadata, ""

    def tokenize(self, text, **options):
        self.prompt = text.decode()
        return [0]

    def n_ctx(self):
        return 1

    def token_eos(self):
        return 0

    token_bos = token_eos


@pytest.mark.parametrize(("tools", "marker"), [(turns.TOOLS, "get_weather"), (None, "[user]")])
def test_a_request_with_tools_gets_the_tool_use_template(tools, marker, monkeypatch):
    monkeypatch.setattr(llama_cpp_python, "_read_vocabulary", lambda _: peg.Vocabulary([b"</s>"], eos=[0]))
    key = "tokenizer.chat_template"
    llama = FullLlama({key: PLAIN, f"{key}.tool_use": turns.TEMPLATE.read_text("utf-8")})
    with pytest.raises(ValueError, match="exceed context window"):
        llama_cpp_python.ChatHandler()(llama=llama, messages=[turns.QUESTION], tools=tools)
    assert marker in llama.prompt
