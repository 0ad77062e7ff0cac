"""One example for each named repair: a mending parser reads the sound call, and a plain one does not."""

import ast
import json

import pytest

import chat_formats
from tests.support import ROOT

PARAMETERS = {"city": {"type": "string"}, "days": {"type": "integer"}, "hours": {"type": "array"}}
TOOLS = [
    {"name": "f", "parameters": {"properties": PARAMETERS}},
    {"name": "g", "parameters": {"properties": {"city": {"type": "string"}}}},
]
OSLO, DAYS = {"city": "Oslo"}, {"days": 3}


def hermes(text):
    return "hermes", f"<tool_call>\n{text}\n</tool_call>"


def arguments(text):
    return hermes(f'{{"name": "f", "arguments": {text}}}')


def python(text):
    return "lfm2", f"<|tool_call_start|>[{text}]<|tool_call_end|>"


def tags(text):
    return "qwen3-coder", f"<tool_call>\n{text}\n</function>\n</tool_call>"


def minimax(text):
    return "minimax-m3", text.replace("~", "]<]minimax[>[")


DAYS_TAG = "<parameter=days>\n3\n</parameter>"

EXAMPLES = {
    "comments": (arguments('{"days": 3 /* or 4 */}'), DAYS),
    "leading_zero": (arguments('{"days": 003}'), DAYS),
    "key_without_quotes": (arguments("{days: 3}"), DAYS),
    "missing_comma": (arguments('{"city": "Oslo" "days": 3}'), OSLO | DAYS),
    "trailing_comma": (arguments('{"hours": [1, 2,]}'), {"hours": [1, 2]}),
    "missing_bracket": (arguments('{"hours": [1, 2}'), {"hours": [1, 2]}),
    "_pair_of_quotes": (arguments('{"city": "say "hi" twice"}'), {"city": 'say "hi" twice'}),
    "_lone_quote": (arguments('{"city": "a 5" nail"}'), {"city": 'a 5" nail'}),
    "name_under_other_key": (hermes('{"tool": "f", "arguments": {"days": 3}}'), DAYS),
    "misplaced_name": (hermes('{"why": "x", "tool": "f", "arguments": {"days": 3}}'), DAYS),
    "other_key_for_arguments": (hermes('{"name": "f", "args": {"days": 3}}'), DAYS),
    "argument_beside_name": (hermes('{"name": "f", "days": 3}'), DAYS),
    "misplaced_arguments": (hermes('{"name": "f", "why": "x", "args": {"days": 3}}'), DAYS),
    "arguments_in_pieces": (arguments('{"city": "Oslo"}{"days": 3}'), OSLO | DAYS),
    "call_closed_early": (hermes('{"name": "f"}, "arguments": {"days": 3}}'), DAYS),
    "comma_after_last_member": (arguments('{"days": 3},'), DAYS),
    "missing_brace_of_call": (hermes('{"name": "f", "arguments": {"days": 3}'), DAYS),
    "extra_brackets": (arguments('{"days": 3}}'), DAYS),
    "name_in_quotes": (python("`f`(days=3)"), DAYS),
    "_other_opening_bracket": (("gemma4", "<|tool_call>call:f(days:3}<tool_call|>"), DAYS),
    "_missing_last_marker": (tags(f"<function=f{DAYS_TAG}"), DAYS),
    "_misspelt_name_attribute": (tags(f'<function name="f">\n{DAYS_TAG}'), DAYS),
    "positional_argument": (python('g("Oslo")'), OSLO),
    "other_sign_after_key": (python("f(days: 3)"), DAYS),
    "extra_end_brackets": (python("f(days=3))"), DAYS),
    "wrong_or_missing_end": (python("f(days=3}"), DAYS),
    "json_in_place_of_tags": (tags('<function=f>\n{"days": 3}'), DAYS),
    "start_of_json": (("glm-4.5", '<tool_call>f\n{"days": 3}\n</tool_call>'), DAYS),
    "missing_end_tag": (
        ("glm-4.5", "<tool_call>g\n<tool_call>f<arg_key>days</arg_key><arg_value>3</arg_value></tool_call>"),
        DAYS,
    ),
    "misspelt_key_markers": (tags('<function=f>\n<parameter name="days">\n3\n</parameter>'), DAYS),
    "_wrong_or_missing_closer": (
        tags(f"<function=f>\n<parameter=city>\nOslo\n</param>\n{DAYS_TAG}"),
        OSLO | DAYS,
    ),
    "_closer_named_after_key": (
        minimax('~<invoke name="f">~<city>Oslo</city>~<days>3~</days>~</invoke>'),
        OSLO | DAYS,
    ),
    "_missing_markers": (("hermes", 'f(city="Oslo")'), OSLO),
    "_missing_brace": (("hermes", '{"name": "f", "arguments": {"days": 3}'), DAYS),
    "_other_bars": (("deepseek-v3.1", '<|tool_call_begin|>f<|tool_sep|>{"days": 3}<|tool_call_end|>'), DAYS),
    "_missing_call_word": (("gemma4", "<|tool_call>f{days:3}<tool_call|>"), DAYS),
    "_missing_message_token": (("gpt-oss", ' to=functions.f<|channel|>commentary json{"days": 3}'), DAYS),
    "_invoke_without_token": (minimax('~<tool_call>\n<invoke name="f">~<days>3~</days>~</invoke>'), DAYS),
}


def test_every_repair_has_a_docstring_and_an_example():
    sources = (path.read_text(encoding="utf-8") for path in (ROOT / "chat_formats").rglob("*.py"))
    repairs = [
        node
        for source in sources
        if "@repair(" in source
        for node in ast.parse(source).body
        if any(
            ast.unparse(each).startswith(("repair(", "lookahead"))
            for each in getattr(node, "decorator_list", ())
        )
    ]
    assert sorted(node.name for node in repairs) == sorted(EXAMPLES)
    assert [node.name for node in repairs if not ast.get_docstring(node)] == []


@pytest.mark.parametrize("name", EXAMPLES)
def test_only_a_mending_parser_reads_the_example(name):
    (format_name, reply), expected = EXAMPLES[name]
    plain, mended = (
        chat_formats.get(format_name).parser(TOOLS, mend=mend).parse(reply) for mend in (False, True)
    )
    assert mended.status == "complete"
    assert json.loads(mended.tool_calls[-1].arguments) == expected
    kinds = {note.kind for note in mended.notes}
    assert any(kind.is_repair for kind in kinds)
    assert "leftover-markup" not in kinds
    # The rescue of unmarked calls reads many broken calls too, so it must not stand in for another repair.
    assert ("mended-unmarked" in kinds) == (name in ("_missing_markers", "_missing_brace"))
    assert (plain.tool_calls, plain.content) != (mended.tool_calls, mended.content)
