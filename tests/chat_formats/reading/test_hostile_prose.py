"""Looking ahead for the end of a quotation, or for a call to mend, keeps the promises."""

import pytest

import chat_formats
from tests.support.hostile_replies import hostile_prose
from tests.support.promises import read
from tests.support.replies import TOOLS
from tests.support.slow import slow_except

pytestmark = [
    pytest.mark.parametrize("name", slow_except(["qwen3", "qwen3.5", "gemma4", "ministral3"], "qwen3")),
    pytest.mark.parametrize("mend", [False, True]),
    pytest.mark.parametrize("kind", hostile_prose("qwen3", 0)),
]


def test_the_promises_hold(name, mend, kind):
    read(chat_formats.get(name).parser(TOOLS, mend=mend), hostile_prose(name, 400)[kind])
