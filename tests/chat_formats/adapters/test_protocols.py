"""Messages and Responses both ways, judged by the types and accumulators of their own packages."""

import asyncio
import json
from inspect import signature

import pytest
from anthropic.lib.streaming._messages import accumulate_event
from anthropic.types import Message as AnthropicMessage
from anthropic.types import RawMessageStreamEvent
from openai import omit
from openai.lib.streaming.chat import ChatCompletionStreamState
from openai.lib.streaming.responses import ResponseStreamState
from openai.types.chat import ChatCompletion, ChatCompletionChunk
from openai.types.responses import Response, ResponseStreamEvent
from pydantic import TypeAdapter

import chat_formats
import peg
from chat_formats.adapters import anthropic, openai, responses
from chat_formats.adapters.broken_calls import content_of
from chat_formats.adapters.protocol import ChatRequest
from chat_formats.adapters.writing import CustomInput
from tests.support import turns
from tests.support.replies import ARGUMENTS, CORE, REPLIES, TOOLS

QWEN = chat_formats.get("qwen3")
ANTHROPIC_EVENT, RESPONSES_EVENT = TypeAdapter(RawMessageStreamEvent), TypeAdapter(ResponseStreamEvent)
FUNCTION = TOOLS[0]["function"]
PATCH = {"type": "custom", "name": "patch", "description": "Applies one."}
CRM = {
    "type": "namespace",
    "name": "crm",
    "description": "",
    "tools": [{"type": "function", **FUNCTION}, PATCH],
}


def call(name, arguments=ARGUMENTS):
    return f'<tool_call>\n{{"name": "{name}", "arguments": {arguments}}}\n</tool_call>'


MIXED = f"<think>Hm.</think>First.\n{call('forecast')}\nSecond.\n{call('clock', '{}')}"


def as_anthropic(parser, reply, truncated=False, request=None):
    snapshot, buffers = None, {}
    for event in anthropic.Response("m", request, id="1").events(parser.stream(id_seed=0), reply, truncated):
        snapshot = accumulate_event(
            event=ANTHROPIC_EVENT.validate_python(event), current_snapshot=snapshot, json_bufs=buffers
        )
    return snapshot


def as_responses(parser, reply, request=None, truncated=False):
    """The last event's response, whose items the deltas must add up to."""
    state, texts = ResponseStreamState(input_tools=omit, text_format=omit), {}
    events = [*responses.Response("m", request).events(parser.stream(id_seed=0), reply, truncated)]
    assert [event["sequence_number"] for event in events] == [*range(len(events))]
    for event in map(RESPONSES_EVENT.validate_python, events):
        state.handle_event(event)
        if event.type.endswith(".delta") and "summary" not in event.type:
            texts[event.item_id] = texts.get(event.item_id, "") + event.delta
    assert [texts.get(item.id, "") for item in event.response.output] == [
        *map(text_of, event.response.output)
    ]
    return event.response


def text_of(item):
    return (
        item.content[0].text if hasattr(item, "content") else getattr(item, "arguments", None) or item.input
    )


def outline(response):
    return [(item.type, getattr(item, "name", None), text_of(item), item.status) for item in response.output]


@pytest.mark.parametrize("name", CORE)
def test_events_add_up_to_the_whole_response(name):
    parser, reply = chat_formats.get(name).parser(TOOLS), REPLIES[name]
    message = parser.parse(reply, id_seed=0)
    whole = AnthropicMessage.model_validate(anthropic.Response("m", id="1").whole(message))
    assert as_anthropic(parser, reply).model_dump(exclude_none=True) == whole.model_dump(exclude_none=True)
    assert (whole.stop_reason, whole.content[-1].input) == ("tool_use", json.loads(ARGUMENTS))
    whole = Response.model_validate(
        responses.Response("m").whole(message, {"input_tokens": 1, "output_tokens": 2})
    )
    assert outline(as_responses(parser, reply)) == outline(whole)


def test_blocks_keep_the_order_written():
    blocks = as_anthropic(QWEN.parser(TOOLS), MIXED).content
    assert [block.type for block in blocks] == ["thinking", "text", "tool_use", "text", "tool_use"]
    assert (blocks[3].text, blocks[4].input) == ("Second.", {})
    items = responses.Response("m").whole(QWEN.parser(TOOLS).parse(MIXED))["output"]
    assert [item["type"] for item in items] == [
        "reasoning",
        "message",
        "function_call",
        "message",
        "function_call",
    ]


def test_a_call_that_is_cut_off_or_breaks_is_never_one_to_run():
    parser, half = QWEN.parser(TOOLS), call("forecast")[:60]
    assert as_anthropic(parser, half, truncated=True).stop_reason == "max_tokens"
    response = as_responses(parser, half, truncated=True)
    assert (response.incomplete_details.reason, response.output[0].status) == (
        "max_output_tokens",
        "incomplete",
    )
    broken = call("forecast", '{"city": ?}') + call("clock", "{}")
    assert as_anthropic(parser, broken).stop_reason == "end_turn"
    assert [item.status for item in as_responses(parser, broken).output] == ["incomplete", "completed"]


def test_async_events_and_a_message_made_by_hand():
    async def texts():
        yield MIXED

    async def collect():
        return [
            event
            async for event in anthropic.Response("m", id="1").async_events(
                QWEN.parser().stream(id_seed=0), texts()
            )
        ]

    assert asyncio.run(collect()) == [
        *anthropic.Response("m", id="1").events(QWEN.parser().stream(id_seed=0), [MIXED])
    ]
    assert anthropic.Response("m").whole(chat_formats.Message(content="Hi"))["content"] == [
        {"type": "text", "text": "Hi"}
    ]


def test_a_namespace_and_a_custom_input_are_restored():
    request = responses.read_request({"input": "Go.", "tools": [CRM]})
    text = 'a "b"\n\\ 😀\x01'
    reply = call("crm__forecast") + call("crm__patch", json.dumps({"input": text}))
    parser = QWEN.parser(request.tools)
    assert parser.grammar().accepts(reply)
    first, second = as_responses(parser, reply, request).output
    assert (first.namespace, first.name, second.type, second.name, second.input) == (
        "crm",
        "forecast",
        "custom_tool_call",
        "patch",
        text,
    )


def test_a_custom_call_in_chat_completions():
    tools = [{"type": "custom", "custom": {"name": "patch"}}]
    parser, reply = (
        QWEN.parser(tools, {"type": "custom", "custom": {"name": "patch"}}),
        call("patch", '{"input": "a\\nb"}'),
    )
    whole = ChatCompletion.model_validate(openai.Completion("m", tools=tools).whole(parser.parse(reply)))
    assert whole.choices[0].message.tool_calls[0].custom.input == "a\nb"
    state = ChatCompletionStreamState()
    for chunk in openai.Completion("m", tools=tools).chunks(parser.stream(), reply):
        state.handle_chunk(ChatCompletionChunk.model_validate(chunk))
    [streamed] = state.get_final_completion().choices[0].message.tool_calls
    assert streamed.custom == {"name": "patch", "input": "a\nb"}


def test_arguments_that_are_no_input_are_kept_as_one():
    reader = CustomInput()
    assert reader.feed('{"text"') + reader.feed(": 1}", is_last=True) == '{"text": 1}'


HISTORY = [
    {"role": "system", "content": "Be brief."},
    {"role": "user", "content": "Rain?"},
    {
        "role": "assistant",
        "content": "Let me look.",
        "reasoning_content": "Hm.",
        "tool_calls": [
            {"id": "c1", "type": "function", "function": {"name": "forecast", "arguments": ARGUMENTS}}
        ],
    },
    {"role": "tool", "tool_call_id": "c1", "content": "Dry."},
    {"role": "user", "content": "Sure?"},
]
BODIES = {
    openai: {
        "messages": HISTORY,
        "tools": TOOLS[:1],
        "tool_choice": "required",
        "parallel_tool_calls": False,
        "max_tokens": 9,
    },
    anthropic: {
        "system": [{"type": "text", "text": "Be brief.", "cache_control": {"type": "ephemeral"}}],
        "messages": [
            HISTORY[1],
            {
                "role": "assistant",
                "content": [
                    {"type": "thinking", "thinking": "Hm.", "signature": ""},
                    {"type": "text", "text": "Let me look."},
                    {"type": "tool_use", "id": "c1", "name": "forecast", "input": json.loads(ARGUMENTS)},
                ],
            },
            {
                "role": "user",
                "content": [
                    {"type": "tool_result", "tool_use_id": "c1", "content": "Dry."},
                    {"type": "text", "text": "Sure?"},
                ],
            },
        ],
        "tools": [{"type": "custom", "name": "forecast", "input_schema": FUNCTION["parameters"]}],
        "tool_choice": {"type": "any", "disable_parallel_tool_use": True},
        "max_tokens": 9,
    },
    responses: {
        "instructions": "Be brief.",
        "input": [
            {"role": "user", "content": [{"type": "input_text", "text": "Rain?"}]},
            {"type": "reasoning", "summary": [], "content": [{"type": "reasoning_text", "text": "Hm."}]},
            {
                "type": "message",
                "role": "assistant",
                "content": [{"type": "output_text", "text": "Let me look."}],
            },
            {"type": "function_call", "call_id": "c1", "name": "forecast", "arguments": ARGUMENTS},
            {"type": "function_call_output", "call_id": "c1", "output": "Dry."},
            HISTORY[-1],
        ],
        "tools": [{"type": "function", **FUNCTION}],
        "tool_choice": "required",
        "parallel_tool_calls": False,
        "max_output_tokens": 9,
    },
}
EACH_API = pytest.mark.parametrize("api", BODIES, ids=lambda api: api.__name__)


@EACH_API
def test_one_conversation_gives_one_prompt_and_one_parser(api):
    chat_format, request = chat_formats.from_template(turns.TEMPLATE), api.read_request(BODIES[api])
    prompt, parser = request.prepare(chat_format)
    expected = ChatRequest(HISTORY, TOOLS[:1], "required", False).prepare(chat_format)
    assert (prompt, parser.to_json(), request.max_tokens) == (expected[0], expected[1].to_json(), 9)
    assert request.messages[2]["reasoning_content"] == "Hm."


@EACH_API
def test_a_hosted_tool_is_an_error_or_is_skipped(api):
    body = BODIES[api] | {"tools": [*BODIES[api]["tools"], {"type": "web_search_20250305", "name": "search"}]}
    with pytest.raises(peg.Error, match=r"tools\[1\] has the type 'web_search_20250305'.*skip_hosted"):
        api.read_request(body)
    assert api.read_request(body, skip_hosted=True) == api.read_request(BODIES[api])


@pytest.mark.parametrize(
    ("api", "body", "cause"),
    [
        (
            anthropic,
            {"messages": [{"role": "user", "content": [{"type": "server_tool_use"}]}]},
            r"messages\[0\].content\[0\]",
        ),
        (anthropic, {"messages": "Hi"}, "messages must be a list"),
        (
            responses,
            {"input": [{"type": "item_reference", "id": "a"}]},
            r"input\[0\].*item_reference.*store: false",
        ),
        (responses, {"input": [{"id": "a"}]}, r"input\[0\].*item_reference.*store: false"),
        (responses, {"input": "Hi", "previous_response_id": "r"}, "previous_response_id refers to"),
        (responses, {"input": "Hi", "text": "json"}, "text must be an object"),
        (openai, {"messages": [], "stop": [1]}, "stop must be a string or a list"),
        (openai, [], "must be an object"),
    ],
)
def test_what_cannot_be_carried_is_named(api, body, cause):
    with pytest.raises(peg.Error, match=cause):
        api.read_request(body)


def test_a_begun_answer_and_a_schema_of_anthropics():
    answer = {"type": "json_schema", "schema": {"type": "integer"}}
    request = anthropic.read_request(
        {"messages": HISTORY[1:2], "output_config": {"format": answer}, "thinking": {"type": "disabled"}}
    )
    chat_format = chat_formats.from_template(turns.TEMPLATE)
    assert request.prepare(chat_format)[1].grammar().accepts("7") and request.variables == {
        "enable_thinking": False
    }
    request = anthropic.read_request({"messages": [HISTORY[1], {"role": "assistant", "content": "It is"}]})
    assert request.prepare(chat_format)[0].endswith("assistant\nIt is")


def prepared(api, body, **options):
    return api.read_request(body, **options).prepare(chat_formats.from_template(turns.TEMPLATE))


def allowed(choice, tools=(CRM,), **options):
    parser = prepared(responses, {"input": "Go.", "tools": tools, "tool_choice": choice}, **options)[1]
    return [tool.name for tool in parser.request.allowed_tools]


def test_a_namespace_describes_its_tools_and_a_choice_may_leave_it_out():
    assert (
        "Customers."
        in prepared(responses, {"input": "Go.", "tools": [CRM | {"description": "Customers."}]})[0]
    )
    bare = {"type": "function", "name": "forecast"}
    assert allowed(bare) == allowed({"type": "allowed_tools", "tools": [bare]}) == ["crm__forecast"]
    assert allowed(bare, [CRM, bare]) == ["forecast"]
    assert allowed({"type": "allowed_tools", "tools": [CRM]}, [CRM, bare]) == ["crm__forecast", "crm__patch"]
    with pytest.raises(peg.Error, match="several namespaces"):
        allowed(bare, [CRM, CRM | {"name": "shop"}])


def test_a_chat_completion_gives_a_namespace_back_and_takes_it_again():
    parser, reply = QWEN.parser([CRM]), call("crm__forecast") + call("crm__patch", '{"input": "a"}')
    message = openai.Completion("m", tools=[CRM]).whole(parser.parse(reply))["choices"][0]["message"]
    chunk = [*openai.Completion("m", tools=[CRM]).chunks(parser.stream(), [reply])][1]["choices"][0]["delta"]
    for function in (each["tool_calls"][0]["function"] for each in (message, chunk)):
        assert (function["namespace"], function["name"]) == ("crm", "forecast")
    prompt = prepared(openai, {"messages": [HISTORY[1], message]})[0]
    assert "crm__forecast" in prompt and "crm__patch" in prompt


def test_hosted_tools_are_skipped_in_a_choice_and_in_history():
    search = {"type": "web_search"}
    choice = {"type": "allowed_tools", "mode": "auto", "tools": [search, PATCH]}
    assert allowed(choice, [search, PATCH, FUNCTION], skip_hosted=True) == ["patch"]
    blocks = [
        {"type": "server_tool_use"},
        {"type": "web_search_tool_result"},
        {"type": "text", "text": "Dry."},
    ]
    for api, body in {
        responses: {
            "input": [HISTORY[1], {"type": "web_search_call"}, {"role": "assistant", "content": "Dry."}]
        },
        anthropic: {"messages": [HISTORY[1], {"role": "assistant", "content": blocks}]},
    }.items():
        assert api.read_request(body, skip_hosted=True).messages[1]["content"] == blocks[2:]
        with pytest.raises(peg.Error, match="cannot be given to a model"):
            api.read_request(body)


def test_the_item_that_is_cut_off_is_incomplete():
    parser, reply = QWEN.parser(), "<think>Hm.</think>It is"
    whole = Response.model_validate(responses.Response("m").whole(parser.parse(reply, truncated=True)))
    for response in (whole, as_responses(parser, reply, truncated=True)):
        assert [item.status for item in response.output] == ["completed", "incomplete"]


def test_thoughts_in_a_row_stay_apart():
    items = [{"type": "reasoning", "summary": [{"text": text}]} for text in "AB"]
    blocks = [{"type": "thinking", "thinking": text} for text in "AB"]
    for request in (
        responses.read_request({"input": items}),
        anthropic.read_request({"messages": [{"role": "assistant", "content": blocks}]}),
    ):
        assert request.messages[0]["reasoning_content"] == "A\n\nB"


def test_documents_and_search_results_keep_their_labels():
    blocks = [
        {"type": "document", "title": "A", "context": "B", "source": {"type": "text", "data": "C"}},
        {"type": "search_result", "title": "D", "source": "E", "content": [{"type": "text", "text": "F"}]},
    ]
    prompt = prepared(anthropic, {"messages": [{"role": "user", "content": blocks}]})[0]
    assert "Title: A\nContext: B\nC\nTitle: D\nSource: E\nF" in prompt


@EACH_API
def test_effort_and_keywords_go_to_the_template_and_never_to_the_parser(api):
    effort = {"reasoning_effort": "low", "reasoning": {"effort": "low"}, "output_config": {"effort": "low"}}
    request = api.read_request(BODIES[api] | effort | {"chat_template_kwargs": {"enable_thinking": False}})
    assert request.variables == {"reasoning_effort": "low", "enable_thinking": False}


@EACH_API
def test_a_client_sets_no_option_of_the_server(api):
    methods = chat_formats.TemplateFormat.prepare, chat_formats.TemplateFormat.render
    names = {name for method in methods for name in signature(method).parameters}
    for name in names - {"variables", "add_generation_prompt", "continue_final_message"}:
        with pytest.raises(peg.Error, match=f"'{name}' is an option of the server"):
            prepared(api, BODIES[api] | {"chat_template_kwargs": {name: False}})


@pytest.mark.parametrize(
    ("api", "fields", "cause"),
    [
        (openai, {"n": 2}, "n other than 1 is not supported"),
        (openai, {"logprobs": True}, "logprobs is not supported"),
        (openai, {"modalities": ["text", "audio"]}, "modalities other than text"),
        (openai, {"web_search_options": {}}, "web_search_options .*skip_hosted"),
        (openai, {"structured_outputs": {"regex": "a"}}, "structured_outputs .*own constraint"),
        (responses, {"guided_json": {}}, "guided_json .*own constraint"),
        (anthropic, {"n": 2}, "n other than 1 is not supported"),
        (openai, {"functions": [FUNCTION]}, "tools and functions cannot both"),
        (openai, {"continue_final_message": "yes"}, "continue_final_message must be true or false"),
        (openai, {"continue_final_message": True, "add_generation_prompt": True}, "cannot both be true"),
        (responses, {"background": True}, "background is not supported"),
        (responses, {"include": ["message.output_text.logprobs"]}, "include with logprobs"),
        (responses, {"input": [{"type": "compaction_trigger"}]}, r"input\[0\] is a compaction_trigger"),
        (responses, {"tools": [FUNCTION, FUNCTION]}, r"two tools are named 'forecast'.*tools\[1\]"),
        (anthropic, {"max_tokens": "9"}, "max_tokens must be an integer"),
        (anthropic, {"compaction": {}}, "compaction is not supported"),
        (anthropic, {"thread": {"type": "continue", "previous_message_id": "m"}}, "thread.* has stored"),
        (anthropic, {"mcp_servers": [{"name": "a"}]}, "mcp_servers .*skip_hosted"),
    ],
)
def test_a_field_that_cannot_be_honoured_is_refused(api, fields, cause):
    with pytest.raises(peg.Error, match=cause):
        api.read_request(BODIES[api] | fields, placeholders=True)


@EACH_API
@pytest.mark.parametrize(
    "fields",
    [
        {"thinking": {"type": "disabled"}},
        {"enable_thinking": False},
        {"reasoning": {"enabled": False}},
    ],
)
def test_each_api_takes_the_others_switch_for_thinking(api, fields):
    assert api.read_request(BODIES[api] | fields).variables["enable_thinking"] is False


@pytest.mark.parametrize("fields", [{"enable_thinking": "false"}, {"thinking": "off"}])
def test_a_switch_for_thinking_that_is_a_string_is_refused(fields):
    with pytest.raises(peg.Error, match="thinking must be"):
        openai.read_request({"messages": []} | fields)


def test_limits_of_tokens():
    assert openai.read_request(BODIES[openai] | {"max_tokens": 9.0}).max_tokens == 9
    warming = {"prompt_cache_options": {"prewarm": True}}
    assert responses.read_request(BODIES[responses] | warming).max_tokens == 0


@EACH_API
def test_hints_and_defaults_change_nothing(api):
    fields = {"n": 1, "logprobs": False, "modalities": ["text"], "background": False, "store": False}
    fields |= {"include": ["reasoning.encrypted_content"], "prompt_cache_key": "a", "context_management": {}}
    assert api.read_request(BODIES[api] | fields) == api.read_request(BODIES[api])


@pytest.mark.parametrize("fields", [{"continue_final_message": True}, {"add_generation_prompt": False}])
def test_a_client_says_where_the_prompt_ends(fields):
    messages = [HISTORY[1], {"role": "assistant", "content": "It is"}]
    expected = chat_formats.from_template(turns.TEMPLATE).render(messages, **fields)
    for more in (fields, {"chat_template_kwargs": fields}):
        assert prepared(openai, {"messages": messages} | more)[0] == expected
    assert prepared(openai, {"messages": messages})[0] != expected


@pytest.mark.parametrize("rest", ["Dry.", call("forecast"), ""], ids=["text", "call", "nothing"])
def test_a_thinking_block_ends_with_its_signature(rest):
    parser, reply = QWEN.parser(TOOLS), f"<think>Hm.</think>{rest}"
    events = anthropic.Response("m").events(parser.stream(), reply)
    *_, last, stop = (event for event in events if event.get("index") == 0)
    assert (last["delta"]["type"], stop["type"]) == ("signature_delta", "content_block_stop")
    whole = anthropic.Response("m").whole(parser.parse(reply))
    assert whole["content"][0]["signature"] == last["delta"]["signature"] != ""


def test_omitted_thinking_comes_back_in_its_signature():
    request = anthropic.read_request({"messages": [], "thinking": {"type": "adaptive", "display": "omitted"}})
    parser, reply = QWEN.parser(), "<think>Hm, 雨.</think>Dry."
    blocks = anthropic.Response("m", request).whole(parser.parse(reply))["content"]
    streamed = as_anthropic(parser, reply, request=request).model_dump(exclude_none=True)
    assert streamed["content"] == blocks and blocks[0]["thinking"] == ""
    [turn] = anthropic.read_request({"messages": [{"role": "assistant", "content": blocks}]}).messages
    assert turn["reasoning_content"] == "Hm, 雨."


@pytest.mark.parametrize("reasoning", [{"summary": "auto"}, {"generate_summary": "concise"}])
def test_a_summary_is_given_when_asked_and_is_not_read_twice(reasoning):
    request = responses.read_request({"input": "Rain?", "reasoning": reasoning})
    parser, reply = QWEN.parser(), "<think>Hm.</think>Dry."
    assert as_responses(parser, reply, request).output[0].summary[0].text == "Hm."
    assert as_responses(parser, reply).output[0].summary == []
    events = [*responses.Response("m", request).events(parser.stream(), reply)]
    about = [event for event in events if "summary" in event["type"]]
    stages = [event["type"].removeprefix("response.reasoning_summary_") for event in about]
    assert stages == ["part.added", *["text.delta"] * 3, "text.done", "part.done"]
    assert "".join(event.get("delta", "") for event in about) == about[-1]["part"]["text"] == "Hm."
    [turn] = responses.read_request({"input": events[-1]["response"]["output"]}).messages
    assert turn["reasoning_content"] == "Hm."


@pytest.mark.parametrize("number", ["1e999", "-1.5E+400", "9" * 5000], ids=lambda text: text[:9])
def test_a_number_that_python_cannot_write_stays_text(number):
    message = QWEN.parser().parse(call("f", f'{{"big": [{number}], "small": 1.5}}'))
    [block] = json.loads(json.dumps(anthropic.Response("m").whole(message), allow_nan=False))["content"]
    assert block["input"] == {"big": [number], "small": 1.5}


@pytest.mark.parametrize("space", ["\n", "\n\n", "   "])
def test_whitespace_around_a_call_is_no_block(space):
    reply = f"<think>\nHm.\n</think>{space}{call('forecast')}{space}"
    assert [block.type for block in as_anthropic(QWEN.parser(TOOLS), reply).content] == [
        "thinking",
        "tool_use",
    ]


def test_each_item_is_announced_once_and_its_events_name_it():
    events = [*responses.Response("m").events(QWEN.parser(TOOLS).stream(), MIXED)]
    added = [(it["output_index"], it["item"]["id"]) for it in events if it["type"].endswith("item.added")]
    assert added == [*enumerate(item["id"] for item in events[-1]["response"]["output"])]
    assert {(it["output_index"], it["item_id"]) for it in events if "item_id" in it} == {*added}


GOOD, BROKEN, CUT = call("forecast"), call("forecast", '{"city": ?}'), call("forecast")[:60]


@pytest.mark.parametrize(
    "calls", [[CUT], [GOOD, CUT], [BROKEN, GOOD], [GOOD, BROKEN], [BROKEN, GOOD, CUT], [GOOD, BROKEN, CUT]]
)
def test_a_server_keeps_the_text_of_each_damaged_call(calls):
    reply = "\n".join(calls)
    content = content_of(QWEN.parser(TOOLS).parse(reply), reply)
    assert content.split() == " ".join(each for each in calls if each != GOOD).split()


@pytest.mark.parametrize("name", CORE)
def test_the_text_of_a_call_that_is_cut_off_begins_at_the_call(name):
    parser = chat_formats.get(name).parser(TOOLS)
    whole = parser.parse(reply := REPLIES[name])
    start, end = next((part.start, part.end) for part in whole.parts if part.call)
    cut = reply[: reply.index(json.loads(whole.tool_calls[0].arguments)["city"], start, end) + 1]
    assert content_of(parser.parse(cut), cut).removeprefix(whole.content).strip() == cut[start:].strip()
