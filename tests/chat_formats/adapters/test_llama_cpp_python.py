"""The chat handler on a stand-in for `Llama`. The tests with the real one are in `tests/full`."""

import pytest

import peg
from chat_formats.adapters import llama_cpp_python
from tests.support import turns

PLAIN = (
    "{% for m in messages %}[{{ m.role }}]{{ m.content }}[end]{% endfor %}"
    "{{ '[assistant]' if add_generation_prompt }}"
)


class ScriptedLlama:
    """Its tokens are bytes, and an end token. It writes the given reply, whatever the prompt."""

    VOCABULARY = peg.Vocabulary([*(bytes([byte]) for byte in range(256)), b"</s>"], eos=[256])
    model_path = "scripted.gguf"

    def __init__(self, metadata, reply):
        self.metadata, self.reply, self.prompt = metadata, reply, ""

    def tokenize(self, text, **options):
        self.prompt = text.decode()
        return [*text]

    def generate(self, prompt, **sampling):
        return [*self.reply.encode(), self.token_eos()]

    def set_seed(self, seed):
        pass

    def n_ctx(self):
        return 10_000

    def token_eos(self):
        return 256

    token_bos = token_eos


@pytest.mark.parametrize(
    ("tools", "in_prompt", "reply"),
    [(turns.TOOLS, "get_weather", "Sunny.<|im_end|>"), (None, "[user]", "Sunny.[end]")],
    ids=["tool_use", "default"],
)
def test_the_template_that_writes_the_prompt_reads_the_reply(tools, in_prompt, reply, monkeypatch):
    monkeypatch.setattr(llama_cpp_python, "_read_vocabulary", lambda llama: llama.VOCABULARY)
    key = "tokenizer.chat_template"
    llama = ScriptedLlama({key: PLAIN, f"{key}.tool_use": turns.TEMPLATE.read_text("utf-8")}, reply)
    response = llama_cpp_python.ChatHandler()(llama=llama, messages=[turns.QUESTION], tools=tools)
    assert in_prompt in llama.prompt
    assert response["choices"][0]["message"]["content"] == "Sunny."
