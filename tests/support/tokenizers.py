"""Real tokenizers of each kind, which are given the markers of a template as added tokens."""

import copy
import functools
import re
import shutil
import tempfile
from pathlib import Path

from tests.support import outside, real_model
from tests.support.conversations import CHATML


@functools.cache
def plain(kind):
    transformers = outside.module("transformers")
    if kind == "byte-level":
        return transformers.AutoTokenizer.from_pretrained(real_model.folder(), model_max_length=10**9)
    if kind == "unigram":
        return transformers.AutoTokenizer.from_pretrained("FacebookAI/xlm-roberta-base")
    models = Path(outside.module("mistral_common").__file__).with_name("data")
    with tempfile.TemporaryDirectory() as folder:
        shutil.copy(models / "tokenizer.model.v1", Path(folder, "tokenizer.model"))
        return transformers.LlamaTokenizer.from_pretrained(folder)


def for_template(kind, template, markers):
    """As in real ones, the markers of calls and of reasoning are added tokens, but not special."""
    tokenizer = copy.deepcopy(plain(kind))
    for marker in markers:
        tokenizer.add_tokens([marker], special_tokens=not re.search("call|think", marker))
    tokenizer.chat_template = template
    return tokenizer


@functools.cache
def for_chatml(kind="byte-level", template=CHATML):
    markers = ["<|im_start|>", "<|im_end|>", "<tool_call>", "</tool_call>", "<think>", "</think>"]
    return for_template(kind, template, markers)
