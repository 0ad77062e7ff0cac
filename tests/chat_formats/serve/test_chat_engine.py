"""The engine for any OpenAI-compatible server: what it sends, what it keeps and what it rescues."""

import json

import pytest

import chat_formats
from chat_formats.models.aliases import MODEL_IDS
from chat_formats.registry import of_model
from peg import limits
from tests.chat_formats.serve.asking import (
    ASKED,
    CALL,
    PARIS,
    chat,
    claude,
    each_api,
    gpt,
    http,
    messages,
    responses,
    whole_and_streamed,
)
from tests.support import turns
from tests.support.replies import REPLIES, TOOLS
from tests.support.upstream import DONE, WAIT, Answer, chunk, chunks

ARGUMENTS = '{"city": "Paris"}'
ROME = ("get_weather", {"city": "Rome"})


def piece(arguments=ARGUMENTS, name="get_weather", **fields):
    return {"function": {"name": name, "arguments": arguments}, **fields}


# What it keeps


@each_api
@whole_and_streamed
def test_the_upstreams_reasoning_and_calls_are_kept(upstream, urls, ask, streams):
    calls = [piece("", index=0, id="a"), piece('{"city":', None, index=0), piece('"Paris"}', None, index=0)]
    upstream.script = chunks("Look.", "Hm.", calls)
    assert ask(urls["chat"], streams)[:4] == ("Hm.", "Look.", [PARIS], "tool_calls")


@pytest.mark.parametrize(
    "calls",
    [
        [piece(index=0, id="a"), piece({"city": "Rome"}, index=0, id="b")],
        [piece(), piece('{"city": "Rome"}')],
        [piece("{", id="a"), piece(ARGUMENTS[1:], id="a"), piece('{"city": "Rome"}', id="b")],
        [piece("{", index=1), piece('{"city": "Rome"}', index=2), piece(ARGUMENTS[1:], "", index=1)],
        [piece(id="a"), piece(id="a"), piece("", id="a"), piece('{"city": "Rome"}', id="a")],
        [piece("", "get_", index=0), piece(name="weather", index=0), piece('{"city": "Rome"}', index=1)],
        [piece(name="functions.get_weather"), piece('{"city": "Rome"}', "get_weather<|channel|>commentary")],
        [piece(index=0, id="a"), piece("{'city': 'Rome',}", index=1, id="a")],
    ],
)
def test_calls_are_told_apart_however_a_server_numbers_them(upstream, urls, calls):
    upstream.script = chunks(calls=calls)
    found = (
        gpt(urls["chat"]).chat.completions.create(**ASKED, tools=turns.TOOLS).choices[0].message.tool_calls
    )
    assert [(it.function.name, json.loads(it.function.arguments)) for it in found] == [PARIS, ROME]
    assert len({it.id for it in found}) == 2 and found[0].id.startswith(calls[0].get("id", "call_"))


@each_api
@whole_and_streamed
@pytest.mark.parametrize(
    "arguments", ['{"city": "Pa', '{"city": "Paris"', "[1]", "Paris?", ARGUMENTS + '{"city": "Rome"}']
)
def test_a_half_written_call_of_the_upstreams_becomes_text(upstream, urls, ask, streams, arguments):
    upstream.script = chunks(calls=[piece(arguments)], finish_reason="tool_calls")
    assert ask(urls["chat"], streams)[1:4] == (
        f'{{"name": "get_weather", "arguments": {arguments}',
        [],
        "stop",
    )


def test_no_arguments_are_an_empty_object_unless_they_were_cut_off(upstream, urls):
    for reason, ending in {
        "stop": "tool_calls",
        "model_length": "length",
        "odd": "stop",
        None: "stop",
    }.items():
        upstream.script = chunks(calls=[piece("")], finish_reason=reason)
        assert chat(urls["chat"], True)[2:4] == ([("get_weather", {})] * (reason == "stop"), ending)


def test_a_call_without_arguments_does_not_take_those_of_the_next(upstream, urls):
    upstream.script = [chunk("tool_calls", tool_calls=[piece("", "clock"), piece()])]
    tools = [*turns.TOOLS, {"type": "function", "function": {"name": "clock"}}]
    assert chat(urls["chat"], False, tools=tools).calls == [("clock", {}), PARIS]


@pytest.mark.parametrize(
    "script",
    [
        chunks("Sure.\n\n", calls=[piece()]),
        [chunk(tool_calls=[piece()]), chunk(content="Sure.\n\nMore"), WAIT],
        [chunk(content="Sure."), chunk("function_call", function_call=piece()["function"])],
    ],
)
def test_a_stop_string_costs_no_call_that_the_upstream_has_read(upstream, urls, script):
    upstream.script = script
    assert chat(urls["chat"], True, stop=["\n\n"])[1:4] == ("Sure.", [PARIS], "tool_calls")


@pytest.mark.parametrize(
    "script",
    [
        [chunk(reasoning="Hm."), chunk("stop", content="Hi")],
        [chunk("stop", content=[{"thinking": [{"text": "Hm."}]}, {"type": "text", "text": "Hi"}])],
        Answer(200, {"choices": [{"message": {"reasoning_content": "Hm.", "content": "Hi"}}]}),
        [
            b': hello\r\ndata: ping\r\n\r\ndata:{"choices": [{"delta":\r\ndata: {"reasoning": "Hm.", "con',
            b'tent": "Hi"}}]}\r\n',
            DONE,
        ],
    ],
)
def test_each_servers_shape_is_read(upstream, urls, script):
    upstream.script = script
    assert chat(urls["chat"], True)[:4] == ("Hm.", "Hi", [], "stop")


@whole_and_streamed
def test_a_content_filter_keeps_its_name(upstream, urls, streams):
    upstream.script = chunks("Hi", finish_reason="content_filter")
    endings = [ask(urls["chat"], streams).ending for ask in (chat, messages, responses)]
    assert endings == ["content_filter", "refusal", "content_filter"]


def test_a_reply_ends_although_the_upstream_ignores_the_limit(upstream, urls, monkeypatch):
    monkeypatch.setattr(limits, "REPLY_TOKENS", 5)
    upstream.script = [*[chunk(content="a")] * 9, WAIT]
    assert chat(urls["chat"], False).ending == "length"


def test_a_connection_serves_the_next_request_too(upstream, serve):
    upstream.script, url = chunks("Hi"), serve(engine="chat")
    for _ in range(5):
        chat(url, False)
    assert len({it.port for it in upstream.asked}) < 5


# What it rescues


@pytest.mark.parametrize("name", sorted(REPLIES))
def test_every_formats_leaked_reply_is_read(upstream, urls, name):
    upstream.script = chunks(REPLIES[name])
    expected = chat_formats.get(name).parser(TOOLS).parse(REPLIES[name])
    calls = [(call.name, json.loads(call.arguments)) for call in expected.tool_calls]
    assert chat(urls["chat"], True, name, tools=TOOLS)[:3] == (expected.reasoning, expected.content, calls)


@pytest.mark.parametrize("size", [1, 1000])
@pytest.mark.parametrize(
    ("model", "given", "read"),
    [
        ("qwen3.5:9b", {"text": "Hm.</think>\n\nHi"}, ("Hm.", "Hi", [])),
        ("qwen3.5:9b", {"text": "\n<think>Hm.</think>Hi"}, ("Hm.", "Hi", [])),
        ("qwen3.5:9b", {"text": "Hi"}, ("", "Hi", [])),
        ("qwen3.5:9b", {"reasoning": "Hm.", "text": "Say </think>."}, ("Hm.", "Say </think>.", [])),
        (
            "qwen3.5:9b",
            {"text": "It ends at `</think>`, as you see."},
            ("", "It ends at `</think>`, as you see.", []),
        ),
        ("qwen3.5:9b", {"text": f"{CALL}\nOr", "finish_reason": "length"}, ("", f"{CALL}\nOr", [])),
        ("Qwen3-4B-Thinking", {"text": f"Hm.</think>{CALL}"}, ("Hm.", "", [PARIS])),
        ("qwen3", {"text": CALL, "calls": [piece('{"city":"Paris"}')]}, ("", "", [PARIS])),
        ("qwen3", {"text": CALL, "calls": [piece('{"city":"Rome"}')]}, ("", "", [PARIS, ROME])),
        ("qwen3", {"reasoning": f"Hm.\n{CALL}"}, (f"Hm.\n{CALL}", "", [PARIS])),
        ("qwen3", {"reasoning": f"Hm.\n{CALL}", "text": "No."}, (f"Hm.\n{CALL}", "No.", [])),
        # The upstream has stripped the special tokens.
        ("qwen3", {"text": CALL.split("\n")[1]}, ("", "", [PARIS])),
        ("mistral-nemo", {"text": "[" + CALL.split("\n")[1] + "]"}, ("", "", [PARIS])),
        ("devstral", {"text": f"get_weather{ARGUMENTS}"}, ("", "", [PARIS])),
        ("kimi-k2", {"text": f"functions.get_weather:0{ARGUMENTS}"}, ("", "", [PARIS])),
    ],
)
def test_what_has_one_reading_is_read(upstream, urls, model, given, read, size):
    upstream.script = chunks(**given, size=size)
    assert chat(urls["chat"], True, model)[:3] == read


@pytest.mark.parametrize(
    ("model", "text"),
    [
        ("openai/gpt-oss-20b", f"analysisHm.assistantcommentary to=functions.get_weather json{ARGUMENTS}"),
        ("gemma4:e4b", "call:get_weather{city:Paris, France}"),
        ("deepseek-v3.1", f"Let me see.\nget_weather{ARGUMENTS}"),
    ],
)
def test_the_rest_stays_text_and_is_noted(upstream, urls, logged, model, text):
    upstream.script = chunks(text)
    assert chat(urls["chat"], True, model)[:3] == ("", text, [])
    assert logged(model=model)["notes"] == ["unmarked-call"]


def test_text_does_not_wait_where_thinking_is_off(upstream, urls):
    upstream.script = [chunk(content="Hello there"), WAIT]
    fields = ASKED | {"model": "qwen3.5", "reasoning_effort": "none"}
    with gpt(urls["chat"]).chat.completions.create(**fields, stream=True) as stream:
        assert any(it.choices[0].delta.content for it in stream)


def test_no_call_is_rescued_where_the_request_allows_none(upstream, urls):
    upstream.script = chunks(CALL)
    assert chat(urls["chat"], False, tool_choice="none")[1:3] == (CALL, [])
    assert chat(urls["chat"], False, tools=None)[1:3] == (CALL, [])


def test_an_unknown_model_passes_unread_which_is_said_once(upstream, serve, caplog):
    upstream.script, url = chunks(f" <think>{CALL}", calls=[piece()]), serve(engine="chat")
    for streams in (False, True):
        assert chat(url, streams, "acme-1")[:3] == ("", f" <think>{CALL}", [PARIS])
    assert len([text for text in caplog.messages if "unread" in text and "acme-1" in text]) == 1


def test_a_format_that_is_given_or_that_the_upstream_names_is_used(upstream, urls, serve):
    upstream.script = [chunk("stop", content=CALL) | {"model": "Qwen/Qwen3-8B"}]
    assert chat(urls["chat"], False, "default").calls == [PARIS]
    assert chat(serve(engine="chat", format="hermes"), False, "gpt-oss").calls == [PARIS]


MODELS = {
    "qwen3-coder": "qwen3-coder:30b Qwen/Qwen3-Coder-Next mlx-community/Qwen3-Coder-30B-A3B-Instruct-4bit",
    "qwen3": "qwen3:8b Qwen3-0.6B qwen/qwen3-4b-2507 Qwen3-8bit qwen3:64k qwq"
    " Qwen3-14B-GLM-4.7-Distill hf.co/x/Qwen3-30B-A3B-GGUF:Q4_K_M",
    "qwen3.5": "qwen3.5:9b Qwen3.6-35B-A3B models/qwen3p5-9b Qwen3_5-4B NVIDIA-Nemotron-3-Nano-30B",
    "hermes": "qwen2.5-coder:7b NousResearch/Hermes-3-Llama-3.1-8B granite4:350m granite-4.0-h-tiny",
    "gpt-oss": r"openai/gpt-oss-20b gpt-oss:120b-cloud C:\llama.cpp\gpt-oss-20b.gguf",
    "deepseek-r1": "deepseek-r1:8b DeepSeek-R1-Distill-Qwen-7B",
    "deepseek-v3": "DeepSeek-V3-0324 deepseek-v3-250324",
    "deepseek-v3.1": "deepseek/deepseek-chat-v3.1 deepseek-v3.1:671b",
    "llama3": "llama3.1:8b meta-llama/Llama-3.3-70B-Instruct llama-v3p1-8b",
    "glm-4.5": "zai-org/GLM-4.5-Air glm-4.6:cloud",
    "glm-4.7": "glm-4.7-flash GLM-5",
    "gemma4": "gemma4:e4b /hub/models--google--gemma-4-31B-it/snapshots/0a1",
    "kimi-k2": "moonshotai/Kimi-K2.5",
    "mistral-nemo": "mistral:7b Mistral-Nemo-Instruct-2407 Ministral-8B-Instruct-2410",
    "mistral-small": "mistral-small3.2:24b",
    "ministral3": "ministral-3:8b mistral-large-2512 mistralai/Devstral-Small-2507",
    None: "gpt-4o claude-sonnet-4-5 openai/o3 mistralai/other llama.cpp/model.gguf"
    " llama2:7b /home/hermes/m/a.gguf beamer",
}


def test_a_models_id_gives_its_format():
    for name, ids in MODELS.items():
        assert {it: getattr(of_model(it), "name", None) for it in ids.split()} == dict.fromkeys(
            ids.split(), name
        )


def test_each_format_has_a_pattern():
    assert {*chat_formats.names()} & {*REPLIES} - {name for _, name in MODEL_IDS} == {"llama4-json"}


# What it sends


def test_a_chat_completion_goes_on_as_it_came(upstream, urls):
    upstream.script = chunks("{}")
    fields = ASKED | {
        "tools": turns.TOOLS,
        "tool_choice": turns.FORCED,
        "parallel_tool_calls": False,
        "response_format": turns.CAPITAL_FORMAT,
        "reasoning_effort": "low",
        "chat_template_kwargs": {"tone": "dry"},
        "max_tokens": 9,
    }
    http.post(f"{urls['chat']}/v1/chat/completions", json=fields)
    assert upstream.body_of() == fields | {"stream": True, "stream_options": {"include_usage": True}}


def test_the_other_apis_options_are_translated(upstream, urls):
    upstream.script, schema = chunks("{}"), {"type": "json_schema", "schema": turns.CAPITAL_SCHEMA}
    choice = {"type": "any", "disable_parallel_tool_use": True}
    messages(urls["chat"], False, tool_choice=choice, thinking={"type": "disabled"}, output_format=schema)
    expected = {
        "tool_choice": "required",
        "parallel_tool_calls": False,
        "reasoning_effort": "none",
        "chat_template_kwargs": {"enable_thinking": False},
        "response_format": {
            "type": "json_schema",
            "json_schema": {"name": "answer", "schema": schema["schema"]},
        },
    }
    assert expected.items() <= upstream.body_of().items()


def test_a_list_of_allowed_tools_narrows_the_tools(upstream, urls):
    upstream.script = chunks("Hi")
    choice = {"type": "allowed_tools", "mode": "auto", "tools": [{"type": "function", "name": "b"}]}
    responses(
        urls["chat"], False, tools=[{"type": "function", "name": it} for it in "ab"], tool_choice=choice
    )
    assert upstream.body_of()["tools"] == [{"type": "function", "function": {"name": "b"}}]


def test_a_namespaces_description_reaches_the_model_with_its_tools(upstream, urls):
    upstream.script = chunks("Hi")
    tools = [{"type": "function", "name": "find", "description": "Finds a customer."}]
    namespace = {"type": "namespace", "name": "crm", "description": "Our sales records.", "tools": tools}
    responses(urls["chat"], False, tools=[namespace])
    function = {"name": "crm__find", "description": "Our sales records.\nFinds a customer."}
    assert upstream.body_of()["tools"] == [{"type": "function", "function": function}]


def test_a_history_that_servers_refuse_is_made_acceptable(upstream, urls):
    upstream.script = chunks("Hi")
    calls = [piece(arguments, id="a", type="function") for arguments in ('{"city":"Pa', "", '{"a":1.0}')]
    history = [{"role": "user", "content": "Cut \ud83d"}, {"role": "assistant", "tool_calls": calls}]
    http.post(f"{urls['chat']}/v1/chat/completions", content=json.dumps(ASKED | {"messages": history}))
    asked, called = upstream.body_of()["messages"]
    sent = [call["function"]["arguments"] for call in called["tool_calls"]]
    assert (asked["content"], sent) == (
        "Cut ?",
        [r'{"invalid_arguments": "{\"city\":\"Pa"}', "{}", '{"a":1.0}'],
    )


@pytest.mark.parametrize(
    ("extra", "refusal"),
    [
        ("max_tokens", "'max_tokens' is too large: the maximum context length is 4096 tokens"),
        ("stream_options", "Unrecognized request argument: stream_options"),
        ("reasoning_effort", '"llama3.1" does not support thinking'),
        ("chat_template_kwargs", "Extra inputs are not permitted: chat_template_kwargs"),
        ("reasoning_content", "property 'reasoning_content' is unsupported"),
        ("image_url", "image input is not supported"),
    ],
)
def test_an_extra_that_is_refused_is_left_out(upstream, urls, logged, extra, refusal):
    upstream.script = lambda body: Answer(400, {"error": refusal}) if extra in str(body) else chunks("Hi")
    items = [
        {"role": "user", "content": [{"type": "input_image", "image_url": "data:image/png;base64,AA=="}]},
        {"type": "reasoning", "summary": [], "content": [{"type": "reasoning_text", "text": "Hm."}]},
        {"role": "assistant", "content": "A dot."},
        turns.QUESTION,
    ]
    assert responses(urls["chat"], True, input=items, reasoning={"effort": "low"}).content == "Hi"
    assert len(upstream.asked) == 2 and logged(path="/v1/responses")["notes"][0].startswith("without-")


def test_a_named_choice_that_is_refused_becomes_the_only_tool(upstream, urls):
    refusal = Answer(400, {"error": "Invalid tool_choice type: 'object'"})
    upstream.script = lambda body: chunks(CALL) if body["tool_choice"] == "required" else refusal
    tools = [*turns.TOOLS, {"type": "function", "function": {"name": "other"}}]
    assert chat(urls["chat"], False, tools=tools, tool_choice=turns.FORCED).calls == [PARIS]
    assert upstream.body_of()["tools"] == turns.TOOLS


@pytest.mark.parametrize(
    ("refusal", "sent"),
    [
        (
            "'max_tokens' is not supported. Use 'max_completion_tokens' instead.",
            {"max_completion_tokens": 99},
        ),
        ("The maximum context length is 64 tokens, but you requested 99 output tokens.", {}),
    ],
)
def test_a_clients_limit_still_holds_where_it_is_refused(upstream, urls, refusal, sent):
    upstream.script = lambda body: Answer(400, {"error": refusal}) if "max_tokens" in body else chunks("Hi")
    assert messages(urls["chat"], False).content == "Hi"
    assert {key: it for key, it in upstream.body_of().items() if key.startswith("max_")} == sent


def test_a_clients_own_field_is_never_left_out(upstream, urls):
    upstream.script = Answer(400, {"error": "max_tokens and reasoning_effort are wrong"})
    fields = ASKED | {"max_tokens": 9, "reasoning_effort": "low"}
    assert http.post(f"{urls['chat']}/v1/chat/completions", json=fields).status_code == 400
    assert len(upstream.asked) == 1


def test_tokens_are_estimated_without_the_upstream(upstream, urls):
    image = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "A" * 10**6}}
    content = [{"type": "text", "text": "word " * 800}, image]
    count = claude(urls["chat"]).messages.count_tokens(
        model="m", messages=[{"role": "user", "content": content}]
    )
    assert 1800 < count.input_tokens < 2200 and not upstream.asked
