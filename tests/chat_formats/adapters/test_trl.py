"""A tokenizer whose `parse_response` is ours."""

import copy
import pickle

import pytest

from chat_formats.adapters.trl import use_parser
from tests.support import outside, real_model
from tests.support.replies import REPLIES, THOUGHT, TOOLS

transformers = outside.module("transformers")
pytestmark = pytest.mark.slow


@pytest.fixture
def tokenizer():
    return use_parser(transformers.AutoTokenizer.from_pretrained(real_model.folder()), "qwen3.5")


def test_texts_ids_and_batches_give_a_message_with_its_arguments_as_a_dict(tokenizer):
    ids = tokenizer.encode(REPLIES["qwen3.5"] + "<|im_end|>")
    message = tokenizer.parse_response(ids, prefix=tokenizer.encode("<think>\n"), tools=TOOLS)
    assert message["tool_calls"][0]["function"] == {
        "name": "forecast",
        "arguments": {"city": "Oslo", "days": 3},
    }
    assert message["reasoning_content"] == THOUGHT
    batch = tokenizer.parse_response(["Hm.", "Hi."], prefix=["<think>", "</think>"])
    assert [each["content"] for each in batch] == ["", "Hi."]


def test_it_is_copied_and_pickled_but_not_saved_with_a_checkpoint(tokenizer, tmp_path):
    for twin in (copy.deepcopy(tokenizer), pickle.loads(pickle.dumps(tokenizer))):
        assert twin.parse_response("Hi.", prefix="</think>")["content"] == "Hi."
    tokenizer.save_pretrained(tmp_path)
    assert (
        tokenizer.response_template
        and not transformers.AutoTokenizer.from_pretrained(tmp_path).response_template
    )
