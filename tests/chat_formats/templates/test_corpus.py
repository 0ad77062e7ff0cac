"""Real templates: their cases, the promises, and prompts as transformers writes them."""

import json
from functools import cache

import pytest
from attrs import evolve

import chat_formats
from tests.support import outside
from tests.support.slow import slow_except

DATA = outside.data_folder()
TOOLS = json.loads((DATA / "tools.json").read_bytes())
CASES = outside.read_lines(DATA / "template-cases.jsonl")
NAMES = sorted({case["template"] for case in CASES})
TOKENS = {"bos_token": "<s>", "eos_token": "</s>"}

CALL = {"id": "abcdefghi", "type": "function", "function": {"name": "get_time", "arguments": {"zone": "UTC"}}}
ASKS = {"role": "user", "content": "What time is it?"}
CONVERSATIONS = [
    [ASKS],
    [{"role": "system", "content": "Be brief."}, ASKS, {"role": "assistant", "content": "Noon."}, ASKS],
    [
        ASKS,
        {"role": "assistant", "content": "", "tool_calls": [CALL]},
        {"role": "tool", "tool_call_id": CALL["id"], "name": "get_time", "content": "12:00"},
    ],
]

UNNAMED = {
    "xlam-qwen.jinja": "xlam",
    "llama-4-pythonic.jinja": "llama4-pythonic",
    "muse-glimmer.jinja": "muse",
}
"""The formats of templates whose cases name none."""


def format_of(name, recognize=True):
    return chat_formats.from_template(DATA / "templates" / name, recognize=recognize, **TOKENS)


@cache
def cases_of(name):
    return [case for case in CASES if case["template"] == name]


def tools_of(case):
    return TOOLS[case["tools"]] if case["tools"] else None


@pytest.mark.parametrize("recognize", [True, False])
@pytest.mark.parametrize("name", slow_except(NAMES, *NAMES[::4]))
def test_reads_and_accepts_the_templates_cases(name, recognize):
    chat_format = format_of(name, recognize)
    family = cases_of(name)[0]["format"] or UNNAMED.get(name)
    assert chat_format.recognized == (family if recognize else None)
    if chat_format.recognized:
        named = chat_formats.get(chat_format.recognized).syntax
        content = evolve(chat_format.syntax.content, after_calls=named.content.after_calls)
        calls = chat_format.syntax.calls[: len(named.calls)]  # The template's own may follow.
        assert evolve(chat_format.syntax, content=content, calls=calls) == named
    for case in cases_of(name):
        parser = chat_format.parser(tools_of(case), prompt=case["prompt"])
        message, expect = parser.parse(case["output"]), case["expect"]
        calls = [{"name": call.name, "arguments": json.loads(call.arguments)} for call in message.tool_calls]
        for call, read, expected in zip(calls, message.tool_calls, expect["tool_calls"], strict=True):
            call |= {"id": read.id} if "id" in expected else {}
        read = {"reasoning": message.reasoning, "content": message.content, "status": message.status}
        assert {**read, "tool_calls": calls} == expect, case["id"]
        assert not case["canonical"] or parser.grammar().accepts(case["output"]), case["id"]


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.slow
def test_derived_formats_keep_the_promises(name):
    parser = format_of(name, recognize=False).parser(tools_of(cases_of(name)[0]))
    assert chat_formats.check(parser, samples=20) is None


@pytest.mark.parametrize("name", slow_except(NAMES, *NAMES[::4]))
def test_prompts_equal_those_of_transformers(name):
    model = outside.module("tokenizers").models.WordLevel({"<s>": 0, "</s>": 1}, unk_token="<s>")
    tokenizer = outside.module("transformers").PreTrainedTokenizerFast(
        tokenizer_object=outside.module("tokenizers").Tokenizer(model),
        chat_template=(DATA / "templates" / name).read_text(encoding="utf-8"),
        **TOKENS,
    )
    chat_format, compared = chat_formats.from_template(tokenizer), 0
    variables = {"add_generation_prompt": True, **cases_of(name)[0]["template_kwargs"]}
    # A foreign id would get the template's shape, which in Kimi's names the tool.
    id = "functions.get_time:0" if "kimi" in name else "abcdefghi"
    for messages in json.loads(json.dumps(CONVERSATIONS).replace("abcdefghi", id)):
        for tools in (None, TOOLS["basic"]):
            try:
                expected = tokenizer.apply_chat_template(messages, tools, tokenize=False, **variables)
            except Exception:  # Templates refuse a role, or want arguments as text.
                continue
            calls = [call for message in messages for call in message.get("tool_calls", ())]
            if calls and not chat_format.has_calls:
                with pytest.raises(chat_formats.RequestError, match="leaves out"):
                    chat_format.render(messages, tools, **variables)
                continue
            assert chat_format.render(messages, tools, **variables) == expected
            compared += 1
    assert compared >= 2


@pytest.mark.parametrize("name", [name for name in NAMES if cases_of(name)[0]["tools"]])
def test_a_parsed_call_goes_back_into_the_next_prompt(name):
    chat_format = format_of(name)
    case = next(case for case in cases_of(name) if case["id"].endswith("-call"))
    message = chat_format.parser(tools_of(case), prompt=case["prompt"]).parse(case["output"])
    result = {"role": "tool", "tool_call_id": message.tool_calls[0].id, "content": "Sunny."}
    prompt, _ = chat_format.prepare(
        [ASKS, message.to_openai(), result], tools_of(case), **case["template_kwargs"]
    )
    reply = case["output"].rstrip()
    assert reply[reply.index("get_weather") :] in prompt
    assert "Sunny." in prompt
