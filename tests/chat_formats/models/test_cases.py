"""Replies cut from real templates and from bug reports."""

import json

import pytest

import chat_formats
from tests.support import outside
from tests.support.promises import calls_of, read
from tests.support.replies import CORE, USUAL
from tests.support.slow import slow_except

DATA = outside.data_folder()
TOOL_SETS = json.loads((DATA / "tools.json").read_bytes())
FILES = [*sorted(DATA.glob("*-cases.jsonl")), DATA / "next" / "format-cases.jsonl"]
CASES = [case for path in FILES for case in outside.read_lines(path)]
NAMES = sorted({case["format"] for case in CASES if case["format"]})


def cases_of(name):
    for case in CASES:
        if case["format"] == name:
            tools = TOOL_SETS[case["tools"]] if isinstance(case["tools"], str) else case["tools"]
            yield case, chat_formats.get(name).parser(tools=tools, prompt=case["prompt"])


class TestFormat:
    @pytest.mark.parametrize("name", slow_except(NAMES, *USUAL))
    def test_every_case_keeps_the_promises(self, name):
        for case, parser in cases_of(name):
            text, expected = case["output"], case["expect"]
            # CI's scorer puts every case through the promises as well.
            message = read(parser, text, in_grammar=case["canonical"]) if name in CORE else parser.parse(text)
            assert calls_of(message) == [(call["name"], call["arguments"]) for call in expected["tool_calls"]]
            assert message.content.strip() == expected["content"], case["id"]
            assert message.reasoning.strip() == expected["reasoning"], case["id"]
            assert message.status == expected["status"], case["id"]

    @pytest.mark.slow
    @pytest.mark.parametrize("name", [name for name in NAMES if name in CORE])
    def test_no_prefix_has_a_half_written_call(self, name):
        for case, parser in cases_of(name):
            text = case["output"]
            calls = parser.parse(text, id_seed=1).tool_calls
            for size in range(len(text)):
                if size < 400 or size > len(text) - 100 or size % 97 == 0:
                    finished = parser.parse(text[:size], id_seed=1).tool_calls
                    assert finished == calls[: len(finished)], (case["id"], size)
