"""What stands in for the model that a server runs: its template, its tokenizer and Qwen3.5's replies."""

import xgrammar
from transformers import PreTrainedTokenizer

from tests.support import outside
from tests.support.replies import ARGUMENTS, REPLIES

QWEN_MARKERS = ["<think>", "</think>", "<tool_call>", "</tool_call>"]
REPLY, CALL = REPLIES["qwen3.5"], ("forecast", ARGUMENTS)
CUT_CALL = REPLY[REPLY.index("<tool_call>") : REPLY.index("Oslo") + 2]


def template(name):
    return next(outside.data_folder().glob(f"**/templates/{name}.jinja")).read_text("utf-8")


class PythonTokenizer(PreTrainedTokenizer):
    """A token for each byte and each marker. It is in Python, as Kimi's is."""

    vocab_size = 256

    def __init__(self, name, markers=QWEN_MARKERS):
        super().__init__(extra_special_tokens=markers, eos_token="</s>", chat_template=template(name))

    def get_vocab(self):
        return {chr(byte): byte for byte in range(256)} | self.added_tokens_encoder

    def _tokenize(self, text):
        return [*text.encode().decode("latin-1")]

    _convert_token_to_id, _convert_id_to_token = staticmethod(ord), staticmethod(chr)

    def convert_tokens_to_string(self, tokens):
        return "".join(tokens).encode("latin-1").decode(errors="replace")

    def _decode(self, token_ids, skip_special_tokens=False, spaces_between_special_tokens=False, **options):
        """Sets markers off by spaces if it is asked to, as the servers do by default."""
        gap = " " * spaces_between_special_tokens
        tokens = self.convert_ids_to_tokens([*token_ids], skip_special_tokens)
        return self.convert_tokens_to_string([gap + it + gap if len(it) > 1 else it for it in tokens])

    def init_xgrammar(self):
        """SGLang asks a tokenizer that xgrammar cannot read."""
        tokens = [*(bytes([byte]) for byte in range(256)), *self.added_tokens_encoder]
        return xgrammar.TokenizerInfo(tokens, stop_token_ids=[self.eos_token_id]), None
