"""What programs and pickles of 0.1.0 rely on. Its documents are in `test_documents.py`."""

import pickle

import pytest

import chat_formats
from peg import limits
from tests.support import ROOT
from tests.support.promises import calls_of, read
from tests.support.replies import REPLIES, TOOLS


@pytest.mark.parametrize("name", ["gemma4", "gpt-oss", "qwen3.5"])
def test_a_pickled_format_loads(name):
    chat_format = pickle.loads((ROOT / "tests" / "frozen" / f"format-0.1.0-{name}.pickle").read_bytes())
    message = read(chat_format.parser(TOOLS), REPLIES[name], in_grammar=True)
    assert calls_of(message) == [("forecast", {"city": "Oslo", "days": 3})]


def test_a_renamed_limit_keeps_its_first_name():
    assert limits.ANY_ORDER_ARGUMENTS == limits.ANY_ORDER_KEYS


def test_a_parser_names_the_ends_of_a_turn():
    assert chat_formats.get("qwen3").parser().end_of_turn >= {"<|im_end|>"}
