"""Formats that are defined with the combinators get all that a named one has."""

import json
import re
import runpy

import pytest

import chat_formats
import peg
from chat_formats import ChatFormat, define
from chat_formats.syntax import ARGUMENTS, NAME, Calls, JsonCall, NamedCall, Syntax
from tests.support import ROOT, outside
from tests.support.promises import calls_of, read
from tests.support.replies import TOOLS
from tests.support.slow import slow_except

EXAMPLES = {
    path.stem: runpy.run_path(str(path))[path.stem]
    for path in sorted((ROOT / "examples/formats").glob("*.py"))
}
CALL = ("forecast", {"city": "Oslo", "days": 3})
ACTION = 'Action: forecast\nAction Input: {"city": "Oslo", "days": 3}'
JSON_CALL = JsonCall({"name": NAME, "arguments": ARGUMENTS})


def format_of(function):
    return define("mine")(function)


@pytest.mark.parametrize("name", slow_except(EXAMPLES, "react"))
def test_an_example_keeps_the_promises_for_every_request(name):
    assert chat_formats.check(EXAMPLES[name], samples=15) is None


@pytest.mark.parametrize(("name", "named"), [("tags", "qwen3-coder"), ("json_calls", "hermes")])
def test_an_example_reads_the_cases_of_its_model(name, named):
    data = outside.data_folder()
    tool_sets = json.loads((data / "tools.json").read_bytes())
    cases = [case for path in sorted(data.glob("*-cases.jsonl")) for case in outside.read_lines(path)]
    for case in (case for case in cases if case["format"] == named):
        tools = tool_sets[case["tools"]] if isinstance(case["tools"], str) else case["tools"]
        own, expected = (
            read(each.parser(tools, prompt=case["prompt"]), case["output"], in_grammar=case["canonical"])
            for each in (EXAMPLES[name], chat_formats.get(named))
        )
        assert own == expected, case["id"]


@pytest.mark.parametrize(
    ("prompt", "text", "reasoning", "content", "calls"),
    [
        (None, f"Thought: Rain?\n{ACTION}", "Rain?", "", [CALL]),
        (None, "Thought: I know.\nFinal Answer: Dry.", "I know.", "Dry.", []),
        (None, ACTION, "", "", [CALL]),
        ("Question: Rain?\nThought:", f" Look.\n{ACTION}", "Look.", "", [CALL]),
        ("Thought: Done.\nFinal Answer:", " Dry.", "", "Dry.", []),
    ],
)
def test_react(prompt, text, reasoning, content, calls):
    message = read(EXAMPLES["react"].parser(TOOLS, prompt=prompt), text, in_grammar=True)
    assert (message.reasoning, message.content, calls_of(message)) == (reasoning, content, calls)


def test_reasoning_that_nothing_has_ended_is_truncated():
    assert read(EXAMPLES["react"].parser(TOOLS), "Thought: Hm").status == "truncated"


@pytest.mark.parametrize("marker", slow_except(["<tool>", "[tool]", "@@call"], "@@call"))
def test_any_marker_is_a_trigger(marker):
    formats = [
        format_of(lambda p: p.reply(p.calls(p.json_call(marker + "\n")))),
        format_of(lambda p: p.reply(p.calls(p.call(p.token(marker) + p.name() + ":", p.json_arguments())))),
        ChatFormat("mine", Syntax(Calls(JSON_CALL, open=marker))),
        ChatFormat("mine", Syntax(Calls(NamedCall((marker, NAME, ":"))))),
    ]
    for chat_format in formats:
        assert chat_format.parser(TOOLS).grammar(lazy=True).triggers == (peg.Trigger("word", marker),)
        assert chat_formats.check(chat_format.parser(TOOLS), samples=10) is None


@pytest.mark.parametrize(
    "call",
    [
        lambda p: p.call("[tool]" + p.id() + ":" + p.name() + "\n", p.json_arguments(), "[/tool]"),
        lambda p: p.call("@@call " + p.name(), p.keyword_arguments(before_key=" ", between="", end=";")),
        lambda p: p.call("[tool]" + p.name() + "(", p.keyword_arguments(end=")", bare=True), "[/tool]"),
        lambda p: p.json_call(
            "<t>", members={p.name(): p.json_arguments(), "id": p.id(), "type": "function"}
        ),
    ],
)
def test_each_slot_of_a_call_ends_where_the_next_begins(call):
    assert chat_formats.check(format_of(lambda p: p.reply(p.calls(call(p)))), samples=25) is None


def test_only_a_separator_ends_reasoning_in_a_row_of_messages():
    def messages(p):
        return p.reply(reasoning=p.span("<think>"), content=p.span("<say>"), between=p.token("<next>"))

    message = read(format_of(messages).parser(), "<think>a<say>b<next><say>c", in_grammar=True)
    assert (message.reasoning, message.content) == ("a<say>b", "c")


@pytest.mark.parametrize(
    ("function", "cause"),
    [
        (lambda p: p.json(), "must return p.reply"),
        (lambda p: p.reply(p.json_call("<a>")), "must be made by p.calls"),
        (lambda p: p.reply(p.calls("<a>")), "p.calls takes"),
        (lambda p: p.reply(reasoning="<a>"), "reasoning of a reply must be made by p.span"),
        (lambda p: p.reply(reasoning=p.span("<a>")), "reasoning needs a closer"),
        (lambda p: p.call("<a>", p.json_arguments()), "must hold p.name"),
        (lambda p: p.calls(p.json_call()), "marked=False"),
        (lambda p: p.calls(p.json_call(p.usually("<a>"))), "marked=False"),
        (lambda p: p.json_call("<a>", members={"name": p.name()}), "its arguments once"),
        (lambda p: p.tag_arguments("<a ", ">", ""), "need an after_value"),
        (lambda p: p.tag_arguments("<a ", p.chars("[>=]"), "</a>"), "must be fixed text"),
        (lambda p: p.call("<a>" + p.name(), p.json()), "must begin with its arguments"),
        (lambda p: p.call("<a>" + p.name(), p.json_arguments(), "#" + p.id()), "its id belongs"),
        (lambda p: p.json_call("<a>", members={"v": 1}), "strings and parsers"),
        (
            lambda p: p.json_call(members={"name": "f." + p.name(), "a": p.json_arguments()}),
            "must hold p.name()",
        ),
        (lambda p: p.json_call(members={"name": p.name(), "a": p.keyword_arguments()}), "p.json_arguments()"),
        (lambda p: p.json_call(members={"name": p.name(), p.id(): p.json_arguments()}), "only the first"),
        (lambda p: p.tag_arguments("<a ", ">", "</a>", wrappings=[("=", ";")]), "a wrapping must be"),
        (lambda p: p.name(3), "not_in must be"),
        (lambda p: p.json_arguments("JSON"), "expected a Dialect"),
        (lambda p: p.pad("x"), "must be whitespace"),
    ],
)
def test_a_definition_that_cannot_work_names_the_part(function, cause):
    with pytest.raises(peg.DefinitionError, match=re.escape(cause)):
        format_of(function)


def test_parsers_for_other_tools_share_what_is_compiled():
    def parser(kind):
        tools = [{"name": "f", "parameters": {"properties": {"a": {"type": kind}}}}]
        return chat_formats.get("qwen3-coder").parser(tools)

    parsers = parser("string"), parser("integer")
    assert parsers[0].arena.compiled() is parsers[1].arena.compiled()
    text = "<function=f><parameter=a>1</parameter></function>"
    assert [calls_of(read(each, text)) for each in parsers] == [[("f", {"a": "1"})], [("f", {"a": 1})]]
