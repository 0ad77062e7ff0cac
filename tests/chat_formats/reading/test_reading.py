"""How replies are read: padding, leniencies, typed values, broken calls and prompts."""

import json
import re

import pytest

import chat_formats
import peg
from tests.support.promises import calls_of, read
from tests.support.replies import TOOLS


def reply(name, text, **request):
    return read(chat_formats.get(name).parser(**{"tools": TOOLS, **request}), text)


def hermes(call):
    return f"<tool_call>\n{call}\n</tool_call>"


CLOCK = hermes('{"name": "clock", "arguments": {}}')


@pytest.mark.parametrize(
    ("name", "text", "reasoning", "content"),
    [
        ("qwen3", "\n<think>\n\n  a\n\n</think>\n\n\n    b\n", "  a", "    b\n"),
        ("qwen3", "\n" * 300 + "a" + "\n" * 300 + CLOCK, "", "a"),
        ("qwen3", "<think>\r\na\r\nb\r\n</think>\r\n\r\nc\r\n" + CLOCK, "a\r\nb", "c"),
        ("qwen3", "a <think>b</think>", "", "a <think>b</think>"),
        ("qwen3", "<think>a</think>b</think>", "a", "b</think>"),
        ("qwen3", f"<think>a\n{CLOCK}", "a", ""),
        ("qwen3", f"a\n{CLOCK}\nb\n{CLOCK} {CLOCK}\nc", "", "a\n\nb\n\nc"),
        ("qwen3", "a<|im_end|>b\n<|im_end|>\n", "", "a<|im_end|>b"),
        ("qwen3", 'a <tool_call>\n{"nam', "", 'a <tool_call>\n{"nam'),
        ("qwen3.5", "<think>\na\n</think>\nb", "a", "b"),
        ("llama3", '{"name": "Ada", "age": 36}', "", '{"name": "Ada", "age": 36}'),
        ("llama3", 'a {"name": "clock", "parameters": {}}', "", 'a {"name": "clock", "parameters": {}}'),
        ("functionary-v3.2", "all\n>>> d\n{'a': 1}", "", ">>> d\n{'a': 1}"),
        ("functionary-v3.2", 'all\n{"a": 1}', "", '{"a": 1}'),
        ("functionary-v3.2", "clock\n{}>>>all\nDone.", "", "Done."),
        ("command-r7b", "<|START_RESPONSE|>a<|END_RESPONSE|>", "", "a"),
        ("command-r7b", "a", "", "a"),
        ("functionary-v3.2", "all\na>>>all the rest", "", "a>>>all the rest"),
        ("qwen3", f"<think>a\n{CLOCK}\n</think>\n\nb", f"a\n{CLOCK}", "b"),
        ("llama3", '{"parameters": {}, "age": 36}', "", '{"parameters": {}, "age": 36}'),
        ("gemma4", "a<turn|><eos>", "", "a"),
        ("gpt-oss", "<|channel|>commentary to=assistant<|channel|>final<|message|>a", "", "a"),
        ("gemma4", "a<channel|>", "", "a"),
        ("gemma4", "<|channel>thought\na<channel|>b<|channel>thought\n<channel|>", "a", "b"),
        ("gpt-oss", "<|channel|>commentary<|message|>a<|end|>", "", "a"),
        ("gpt-oss", "<|channel|>commentary<|message|>a<|end|><|channel|>final<|message|>b", "", "a\n\nb"),
        ("functionary-v3.2", "all\na>>>all\nb", "", "a\n\nb"),
        ("kimi-k3", "a<|close|>think<|open|>response<|sep|>b", "a", "b"),
        ("gpt-oss", "<|channel|>commentary<|channel|>final<|message|>a", "", "a"),
        ("gpt-oss", "<|channel|>final <|constrain|>json<|message|>{}", "", "{}"),
        ("gpt-oss", "<|channel|>analysis<|message|>a<|end|><|start|>assistant" * 2 + "b", "a\n\na", "b"),
    ],
)
def test_text(name, text, reasoning, content):
    message = reply(name, text)
    assert (message.reasoning, message.content, message.status) == (reasoning, content, "complete")


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("hermes", hermes('{"arguments": {"a": "x"}, "name": "f"}')),
        ("hermes", hermes('{"arguments": {"a": "x"}, "why": [1], "name": "f", "more": null}')),
        ("hermes", hermes('{"type": "function", "name": "f", "parameters": {"a": "x"}}')),
        ("hermes", hermes('{"name": "f", "arguments": "{\\n\\"a\\": \\"x\\"}"}')),
        ("hermes", hermes('{"name": "\\u0066", "arguments": {\'a\': \'x\'}, "arguments": {}}')),
        ("hermes", '<tool_call>{ "name" : "f" , "arguments" : { "a" : "x" } }'),
        ("hermes", hermes('{"index": 0, "why": "hm", "name": "f", "arguments": {"a": "x"}}')),
        ("hermes", hermes("{'arguments': {'a': 'x'}, 'name': 'f'}")),
        ("qwen3", hermes("{'type': 'function', 'name': 'f', 'why': None, 'arguments': {'a': 'x'}}")),
        ("mistral-nemo", "[TOOL_CALLS][{'name': 'f', 'arguments': {'a': 'x'}, 'id': 'a1B2c3D4e'}]"),
        ("hermes", hermes('[\n{"name": "f", "arguments": {"a": "x"}}\n]')),
        ("granite-20b-fc", '<function_call> [{"name": "f", "arguments": {"a": "x"}}]'),
        ("llama3", '<|python_tag|>[{"name": "f", "parameters": {"a": "x"}}]'),
        ("apertus", "<|tools_prefix|>[{'f': {'a': 'x'}}]<|tools_suffix|>"),
        ("llama3", '{"parameters": {"a": "x"}, "name": "f"}'),
        ("qwen3-coder", "<function=f>\r\n<parameter=a>\r\nx\r\n</parameter>\r\n</function>\r\n"),
        ("minimax-m2", '</think><invoke name="f"><parameter name="a">x</parameter></minimax:tool_call>'),
        ("ministral3", '[TOOL_CALLS]f[CALL_ID]a1B2c3D4e[ARGS]{"a": "x"}'),
        ("ministral3", '[TOOL_CALLS]f{"a": "x"}'),
        ("deepseek-r1", '</think><｜tool▁call▁begin｜>function<｜tool▁sep｜>f\n{"a": "x"}'),
        ("lfm2", "<|tool_call_start|>[f(a='x'),]<|tool_call_end|>"),
        ("lfm2", "<|tool_call_start|>[f(a='''x''')]"),
        (
            "gpt-oss",
            '<|channel|>commentary json to=functions.f<|message|>{"a": "x"}<|call|><|start|>assistant',
        ),
        ("llama3", '<|python_tag|>{"name": "f", "parameters": {"a": "x"}}'),
        ("llama3", '\n{"type": "function", "name": "f", "arguments": {"a": "x"}}'),
        ("qwen3-coder", "<function=f><parameter=a>x</parameter></function>"),
        ("qwen3-coder", "<tool_call> <function=f>\n<parameter=a>\nx\n</parameter>\n</tool_call>"),
        ("seed-oss", "<function=f><parameter=a>x</parameter><parameter=a>y</parameter></function>"),
        ("mistral-nemo", '[TOOL_CALLS]{"id": "a", "name": "f", "arguments": {"a": "x"}}'),
        ("mistral-small", '[TOOL_CALLS]f[ARGS] {"a": "x"}'),
        ("deepseek-v3.1", '<｜tool▁call▁begin｜> f <｜tool▁sep｜>{"a": "x"}'),
        (
            "deepseek-v4",
            '<｜DSML｜ calls><｜DSML｜ invoke name="f"><｜DSML｜ parameter name="a" string="true">x'
            "</｜DSML｜ parameter></｜DSML｜ invoke></｜DSML｜ calls>",
        ),
        ("kimi-k2", '<|tool_call_begin|>f:0<|tool_call_argument_begin|>{"a": "x"}<|tool_calls_section_end|>'),
        (
            "kimi-k2",
            "<|tool_call_section_begin|>\n<|tool_call_begin|>functions.f:0<|tool_call_argument_begin|>"
            '{"a": "x"}<|tool_call_end|> <|tool_call_section_end|>',
        ),
        ("gemma4", '<|tool_call>call:f{"a": "x"}<tool_call|>'),
        ("gemma4", "<|tool_call>call:f{ <|\"|>a<|\"|>:'x', }"),
        ("lfm2", '<|tool_call_start|>f( a = "x", )<|tool_call_end|>'),
        ("gpt-oss", '<|channel|>commentary to=functions.f<|channel|>commentary json<|message|>{"a": "x"}'),
        ("gpt-oss", '<|channel|>analysis to=f code<|message|>{"a": "x"}<|call|>'),
        ("gigachat3", '<|function_call|>{"name": "f", "arguments": {"a": "x"}}<|message_sep|>\n\n'),
    ],
)
def test_loose_calls(name, text):
    message = reply(name, text)
    assert (calls_of(message), message.content, message.status) == ([("f", {"a": "x"})], "", "complete")


@pytest.mark.parametrize("rest", ["", ', "arguments": null', ', "arguments": ""', ', "arguments": "{}"'])
def test_missing_arguments_are_an_empty_object(rest):
    assert calls_of(reply("hermes", hermes(f'{{"name": "clock"{rest}}}'))) == [("clock", {})]


@pytest.mark.parametrize(
    ("name", "written", "value"),
    [
        ("hermes", '"a\nb\t"', "a\nb\t"),
        ("hermes", r'"\d \' \x41 \u00e9 \ud83e\udd89 \uZZ"', "\\d ' A é 🦉 \\uZZ"),
        ("hermes", "[True, None, (1, 2,), {'k': False}]", [True, None, [1, 2], {"k": False}]),
        ("lfm2", r"'a\n\'b\' \\ \d \U0001F989 \101'", "a\n'b' \\ \\d 🦉 A"),
        ("lfm2", "'it's print('a', 'b') \"c\"'", "it's print('a', 'b') \"c\""),
        ("lfm2", r'"\033[0m"', "\033[0m"),
        ("lfm2", "'print(', '.join(ys))'", "print(', '.join(ys))"),
        ("lfm2", "'ys = [g('k')]; z'", "ys = [g('k')]; z"),
        ("lfm2", "['it's', {1: null}, [2,],]", ["it's", {"1": None}, [2]]),
        ("gemma4", '{b c:[<|"|>"\\\n<|"|>,{}],"d":1e-07}', {"b c": ['"\\\n', {}], "d": 1e-07}),
    ],
)
def test_values(name, written, value):
    call = {
        "hermes": hermes(f'{{"name": "f", "arguments": {{"a": {written}}}}}'),
        "lfm2": f"<|tool_call_start|>[f(a={written})]<|tool_call_end|>",
        "gemma4": f"<|tool_call>call:f{{a:{written}}}<tool_call|>",
    }
    assert calls_of(reply(name, call[name])) == [("f", {"a": value})]


@pytest.mark.parametrize(
    ("schema", "text", "arguments"),
    [
        ({"type": "string"}, "12", '"12"'),
        ({"type": "string"}, '\n "a" \n', r'"\n \"a\" \n"'),
        ({"type": "string"}, "a</parameter>b", '"a</parameter>b"'),
        ({"type": "integer"}, " 123456789012345678901234567890 ", "123456789012345678901234567890"),
        ({"type": "integer"}, "1.5", '"1.5"'),
        ({"type": "number"}, "1.50e+3", "1.50e+3"),
        ({"type": "number"}, "12 apples", '"12 apples"'),
        ({"type": "boolean"}, "False", "false"),
        ({"type": ["string", "null"]}, "None", "null"),
        ({"type": ["string", "null"]}, "None left", '"None left"'),
        ({"type": ["string", "integer"]}, "007", '"007"'),
        ({"enum": ["1", 2, 23]}, "1", '"1"'),
        ({"enum": ["1", 2, 23]}, "23", "23"),
        ({"enum": [1, 2]}, "3", "3"),
        ({"type": "array"}, "['a', None]", '["a", null]'),
        ({"type": "array"}, "[1, 2", '"[1, 2"'),
        ({"type": "object"}, '{"a": "</parameter></function>"}', '{"a": "</parameter></function>"}'),
        ({"anyOf": [{"$ref": "#/$defs/count"}, {"type": "null"}]}, "4", "4"),
        (None, "[1]", "[1]"),
        (None, "one", '"one"'),
    ],
)
def test_the_schema_types_a_tag_value(schema, text, arguments):
    parameters = {"properties": {"a": schema} if schema else {}, "$defs": {"count": {"type": "integer"}}}
    call = f"<function=f>\n<parameter=a>\n{text}\n</parameter>\n</function>"
    message = reply("qwen3-coder", call, tools=[{"name": "f", "parameters": parameters}])
    assert message.tool_calls[0].arguments == f'{{"a": {arguments}}}'


def test_a_value_is_held_only_while_it_could_be_of_another_type():
    tools = [{"name": "f", "parameters": {"properties": {"a": {"type": ["string", "integer"]}}}}]
    stream = chat_formats.get("qwen3-coder").parser(tools=tools).stream()
    stream.feed("<function=f>\n<parameter=a>\n")
    assert [[delta.arguments for delta in stream.feed(chunk)] for chunk in ("12", "th")] == [[], ['"12th']]


def test_a_call_is_finished_before_its_closing_marker():
    deltas = chat_formats.get("hermes").parser().stream().feed('<tool_call>{"name": "f", "arguments": {}}')
    assert deltas[-1].finished_call.arguments == "{}"


def test_a_broken_call_says_where_and_loses_nothing():
    message = reply("hermes", f"Hi\n{CLOCK}\n" + hermes('{"name": "f", "arguments": {"a": oops}}') + "\nBye")
    assert (message.status, message.content, calls_of(message)) == ("malformed", "Hi", [("clock", {})])
    assert message.unfinished_call.arguments == '{"a": '
    assert message.unparsed == "oops}}\n</tool_call>\nBye"
    assert message.error.startswith("line 6, column 34: expected")


def test_a_call_without_a_name_stays_unparsed():
    message = reply("hermes", hermes('{"arguments": {"a": 1}}'))
    assert (message.status, message.unfinished_call) == ("malformed", None)
    assert message.unparsed == '{"arguments": {"a": 1}}\n</tool_call>'


@pytest.mark.parametrize("text", ["<think>a", "<think>a<|im_end|>", '<tool_call>{"name": "f", <|im_end|>'])
def test_a_turn_that_ends_early_is_truncated(text):
    message = reply("qwen3", text)
    assert (message.status, message.error, message.unparsed) == ("truncated", None, "")


def test_a_code_fence_around_a_json_answer_is_dropped():
    message = reply("ministral3", '```json\n{"a": "```"}\n```', response_format={"type": "json_object"})
    assert json.loads(message.content) == {"a": "```"}


@pytest.mark.parametrize(
    ("prompt", "reasoning", "content"),
    [
        ("<|im_start|>assistant\n", "", "a</think>b"),
        ("<|im_start|>assistant\n<think>\n", "a", "b"),
        ("<|im_start|>assistant\n<think>\nSo far", "\na", "b"),
        ("<|im_start|>assistant\n<think>\n\n</think>\n\n", "", "a</think>b"),
        ("<|im_start|>assistant\n<think>x</think>It is", "", "\na</think>b"),
        ("<|im_start|>user\n<think><|im_end|>\n<|im_start|>assistant", "", "a</think>b"),
        ("<|im_start|>assistant\n<think>x<|im_end|>\n### Reply:", "", "a</think>b"),
        ("### Reply:\n<think> \n", "a", "b"),
        ("<think> is a tag.\n### Reply:", "", "a</think>b"),
    ],
)
def test_the_prompt_sets_the_start(prompt, reasoning, content):
    message = reply("qwen3", "\na</think>b", prompt=prompt)
    assert (message.reasoning, message.content) == (reasoning, content)


@pytest.mark.parametrize("begun", ["<tool_call>\n", '<tool_call>\n{"name": "f", "arguments": {"a'])
@pytest.mark.parametrize("before", ["", "Well. ", "<think>Hm.\n"])
def test_a_prompt_that_ends_inside_a_call_is_refused(before, begun):
    with pytest.raises(peg.Error, match="ends inside a tool call"):
        chat_formats.get("qwen3").parser(prompt=f"<|im_start|>assistant\n{before}{begun}")


@pytest.mark.parametrize(
    ("name", "text", "pattern"),
    [
        ("hermes", CLOCK * 2, "call_[0-9a-f]{24}"),
        ("ministral3", "[TOOL_CALLS]clock[ARGS]{}" * 2, "[0-9a-f]{9}"),
        ("command-r7b", '<|START_ACTION|>[{"tool_name": "a"}, {"tool_name": "b"}]', "[01]"),
    ],
)
def test_generated_ids_are_distinct_and_fit_the_template(name, text, pattern):
    first, second = (call.id for call in reply(name, text).tool_calls)
    assert first != second and re.fullmatch(pattern, first) and re.fullmatch(pattern, second)


def test_ids_repeat_only_with_a_seed():
    parser = chat_formats.get("hermes").parser()
    assert parser.parse(CLOCK) != parser.parse(CLOCK)
    assert parser.parse(CLOCK, id_seed=7) == parser.parse(CLOCK, id_seed=7) != parser.parse(CLOCK, id_seed=8)


def test_the_message_in_openai_shape():
    message = reply("qwen3", f"<think>a</think>{CLOCK}")
    call = {
        "id": message.tool_calls[0].id,
        "type": "function",
        "function": {"name": "clock", "arguments": "{}"},
    }
    expected = {"role": "assistant", "content": None, "reasoning_content": "a", "tool_calls": [call]}
    assert message.to_openai() == expected
    assert reply("qwen3", "").to_openai() == {"role": "assistant", "content": ""}


@pytest.mark.parametrize(
    ("name", "begun"),
    [
        ("hermes", '<tool_call>{"name": "f", "arguments": {"a": [{"b": [1, "'),
        ("hermes", '<tool_call>{"name": "f", "arguments": "{\\"a\\": [{\\"b\\": [1, \\"'),
        ("lfm2", "<|tool_call_start|>[g(), f(a=[{'b': (1, '"),
        ("gemma4", '<|tool_call>call:f{a:[{b:[1, <|"|>'),
    ],
)
def test_nested_values_are_sent_as_they_arrive(name, begun):
    stream = chat_formats.get(name).parser().stream()
    sent = stream.feed(begun + "xy")[-1].arguments
    assert sent.replace(" ", "") == '{"a":[{"b":[1,"xy'


def test_a_string_with_a_quote_inside_does_not_finish_at_the_end_of_input():
    message = reply("lfm2", "<|tool_call_start|>[f(a='print('hi')")
    assert (message.status, message.tool_calls) == ("truncated", [])


def test_a_name_may_begin_with_the_word_that_opens_content():
    assert calls_of(reply("functionary-v3.2", "allocate\n{}>>>all_in\n{}")) == [
        ("allocate", {}),
        ("all_in", {}),
    ]


def test_one_wrapper_may_hold_several_calls():
    message = reply("hermes", hermes('{"name": "a", "arguments": {}}\n{"name": "b", "arguments": {}}'))
    assert (calls_of(message), message.content) == ([("a", {}), ("b", {})], "")


@pytest.mark.parametrize(
    ("name", "text", "ids"),
    [
        (
            "command-r7b",
            '<|START_ACTION|>[{"tool_call_id": "1", "tool_name": "a"}, {"tool_name": "b"}]',
            ["1", "2"],
        ),
        (
            "kimi-k2",
            "<|tool_call_begin|>functions.f:0<|tool_call_argument_begin|>{}" * 2,
            ["functions.f:0", "functions.f:1"],
        ),
    ],
)
def test_an_id_never_repeats(name, text, ids):
    assert [call.id for call in reply(name, text).tool_calls] == ids


def test_a_fence_of_other_code_is_content():
    text = "```python\nx\n```"
    assert reply("qwen3", text, response_format={"type": "json_object"}).content == text


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("gemma4", "<|tool_call>call:clock{}<tool_call|>Let me see."),
        ("lfm2", r"<|tool_call_start|>[forecast(city='a\xa0b')]<|tool_call_end|>"),
        (
            "gpt-oss",
            "<|channel|>commentary<|message|>Let me see.<|end|><|start|>assistant"
            "<|channel|>commentary to=functions.clock <|constrain|>json<|message|>{}",
        ),
    ],
)
def test_the_grammar_takes_what_relatives_write(name, text):
    assert read(chat_formats.get(name).parser(TOOLS), text, in_grammar=True).tool_calls


def test_text_after_a_raw_line_break_keeps_its_escapes():
    written = 'a\n\tb \\"c\\"\0\\d\né\\u00e9'
    [call] = reply(
        "hermes", hermes('{"name": "forecast", "arguments": {"city": "' + written + '"}}')
    ).tool_calls
    assert json.loads(call.arguments) == {"city": 'a\n\tb "c"\0\\d\néé'}
