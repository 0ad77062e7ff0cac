"""SGLang's own parser classes and grammar hooks, with our detectors from the package's entry point."""

import json
from importlib.metadata import entry_points
from types import SimpleNamespace

import pytest
import xgrammar
from sglang.srt.entrypoints.openai.protocol import ChatCompletionRequest, Tool, ToolChoice
from sglang.srt.function_call.function_call_parser import FunctionCallParser
from sglang.srt.parser.reasoning_parser import ReasoningParser

import chat_formats
from chat_formats.reading.mapper import Mapper
from tests.full import watched
from tests.full.clients import QUESTION
from tests.full.models import template
from tests.support import outside, replies
from tests.support.replies import ARGUMENTS, REPLIES

TOOLS = [Tool.model_validate(tool) for tool in replies.TOOLS]


entry_points(group="sglang.srt.plugins")["peg"].load()()


def read(chunks, tokenizer=None, has_tools=True, **options):
    """As the server does: a `str` whole, and a list piece by piece."""
    thinking = ReasoningParser("peg", tokenizer=tokenizer, tool_call_parser_active=has_tools, **options)
    calling = FunctionCallParser(TOOLS if has_tools else [], "peg", tokenizer=tokenizer)
    if isinstance(chunks, str):
        reasoning, text = thinking.parse_non_stream(chunks)
        segments = [calling.parse_non_stream(text) if calling.has_tool_call(text) else (text, [])]
    else:
        steps = [*map(thinking.parse_stream_chunk, chunks), thinking.parse_stream_end()]
        reasoning = "".join(thought for thought, _ in steps)
        segments = [
            each
            for n, (_, text) in enumerate(steps, 1)
            for each in calling.parse_stream_segments(text, finished=n == len(steps))
        ]
    calls = [call for _, some in segments for call in some]
    names = [call.name for call in calls if call.name]
    return reasoning, "".join(text for text, _ in segments), names, "".join(call.parameters for call in calls)


@pytest.mark.parametrize("pieces", [str, list])
@pytest.mark.parametrize("name", REPLIES)
def test_each_format_is_read_as_by_its_parser(name, pieces, monkeypatch):
    monkeypatch.setenv("PEG_FORMAT", name)
    message = chat_formats.get(name).parser(replies.TOOLS).parse(REPLIES[name])
    [call] = message.tool_calls
    assert read(pieces(REPLIES[name])) == (message.reasoning, message.content, [call.name], call.arguments)


@pytest.mark.parametrize("pieces", [str, list])
def test_the_format_is_the_templates_and_thinking_may_be_off(pieces):
    tokenizer = SimpleNamespace(
        chat_template=template("qwen3.5"), special_tokens_map={"eos_token": "<|im_end|>"}
    )
    assert read(pieces("Hm.\n</think>\n\nYes."), tokenizer, has_tools=False) == ("Hm.", "Yes.", [], "")
    assert read(pieces("Hm.\n</think>\n\nYes."), tokenizer, stream_reasoning=False) == ("Hm.", "Yes.", [], "")
    assert read(pieces("Yes."), tokenizer, force_reasoning=False) == ("", "Yes.", [], "")


@pytest.mark.parametrize(("setting", "names"), [("", ["forecast"]), ("0", [])])
def test_mending_is_on_unless_it_is_switched_off(setting, names, monkeypatch):
    monkeypatch.setenv("PEG_FORMAT", "qwen3")
    monkeypatch.setenv("PEG_MEND", setting)
    reply = f'<think></think>{{"name": "forecast", "arguments": {ARGUMENTS}}}'
    assert read(reply)[2] == read([*reply])[2] == names


@pytest.mark.parametrize("name", ["qwen3", "qwen3.5", "glm-4.5"])
@pytest.mark.parametrize("has_call", [True, False])
def test_each_detector_parses_a_whole_reply_once_and_dumps_no_tool(name, has_call, monkeypatch):
    monkeypatch.setenv("PEG_FORMAT", name)
    reply = REPLIES[name] if has_call else REPLIES[name].partition("<tool_call>")[0].rstrip()
    with (
        watched(chat_formats.ChatParser, "parse") as parse,
        watched(Mapper, "take") as mapped,
        watched(Tool, "model_dump") as dump,
    ):
        assert read(reply) == (replies.THOUGHT, replies.SAID, ["forecast"] * has_call, ARGUMENTS * has_call)
    assert (parse.call_count, mapped.call_count, dump.call_count) == (2, 0, 0)


def test_a_misspelt_head_is_mended_whole_as_in_a_stream(monkeypatch):
    monkeypatch.setenv("PEG_FORMAT", "qwen3.5")
    reply = REPLIES["qwen3.5"].replace("=forecast", ' name="forecast"')
    assert read(reply) == read([*reply]) == read(REPLIES["qwen3.5"])


def test_a_template_that_the_server_replaces_is_followed():
    tokenizer = SimpleNamespace(special_tokens_map={"eos_token": "<|im_end|>"})
    for name in ("qwen3", "qwen3.5"):
        tokenizer.chat_template = template(name)
        assert read(REPLIES[name], tokenizer)[2:] == (["forecast"], ARGUMENTS)


def allows(reply, choice, tools=TOOLS, **options):
    kind, tag = FunctionCallParser(tools, "peg").get_structure_constraint(choice, **options)
    assert kind == "structural_tag"
    compiler = xgrammar.GrammarCompiler(
        xgrammar.TokenizerInfo([bytes([n]) for n in range(256)] + [b"</s>"], stop_token_ids=[256])
    )
    matcher = xgrammar.GrammarMatcher(
        compiler.compile_structural_tag(json.dumps(tag.model_dump(by_alias=True)))
    )
    return matcher.accept_string(reply) and matcher.accept_token(256)


def test_the_grammar_begins_where_the_server_starts_it(monkeypatch):
    monkeypatch.setenv("PEG_FORMAT", "qwen3.5")
    call = "\n\n" + REPLIES["qwen3.5"][REPLIES["qwen3.5"].index("<tool_call>") :]
    assert allows(call, "required") and not allows("\n\nNo.", "required")
    assert allows("Hm.</think>" + call, "required", thinking_mode=True)
    assert not allows(call, ToolChoice(function={"name": "clock"}))
    strict = [Tool.model_validate({"function": replies.TOOLS[0]["function"] | {"strict": True}})]
    assert allows("\n\nHi", "auto", strict) and not allows(call.replace("3", "x"), "auto", strict)
    assert FunctionCallParser(TOOLS, "peg").get_structure_constraint("auto") is None


def test_reasoning_that_the_model_opens_is_in_the_grammar(monkeypatch):
    monkeypatch.setenv("PEG_FORMAT", "gpt-oss")
    assert allows(REPLIES["gpt-oss"], "required")


@pytest.mark.parametrize(
    ("name", "default"),
    [
        ("qwen3.5", "enable_thinking"),
        ("ling3", "enable_thinking"),
        ("exaone-4", "explicit_enable_thinking"),
        ("deepseek-v3.1", "explicit_thinking"),
        ("qwen3", None),
    ],
)
def test_the_server_is_told_the_templates_switch(name, default, monkeypatch):
    monkeypatch.setenv("PEG_FORMAT", str(next(outside.data_folder().glob(f"**/templates/{name}.jinja"))))
    assert ReasoningParser("peg").detector.reasoning_default == default
    assert read("Yes.", force_reasoning=True)[:2] == (("Yes.", "") if default else ("", "Yes."))
    assert read("Yes.", force_reasoning=False)[:2] == ("", "Yes.")


def test_one_call_at_most_gets_a_grammar(monkeypatch):
    monkeypatch.setenv("PEG_FORMAT", "hermes")
    call = f'<tool_call>\n{{"name": "forecast", "arguments": {ARGUMENTS}}}\n</tool_call>'
    assert allows(call, "auto", parallel_tool_calls=False) and allows("Hi", "auto", parallel_tool_calls=False)
    assert not allows(f"{call}\n{call}", "auto", parallel_tool_calls=False)


@pytest.mark.parametrize("pieces", [str, list])
def test_a_request_that_no_server_has_rendered_says_where_its_reply_begins(pieces):
    request = ChatCompletionRequest(messages=[QUESTION], chat_template_kwargs={"thinking_mode": "enabled"})
    tokenizer = SimpleNamespace(chat_template=template("minimax-m3"))
    assert read(pieces("Hm.</mm:think>Yes."), tokenizer, request=request)[:2] == ("Hm.", "Yes.")


def test_calls_are_read_even_if_the_tools_are_faulty(monkeypatch):
    monkeypatch.setenv("PEG_FORMAT", "hermes")
    twin = Tool.model_validate({"function": {"name": "forecast"}})
    _, [call] = FunctionCallParser([*TOOLS, twin], "peg").parse_stream_chunk(REPLIES["hermes"])
    assert (call.name, call.parameters) == ("forecast", ARGUMENTS)
