"""Histories of Messages and Responses. The packages' own types say which blocks and items there are."""

import typing
from collections.abc import Iterable

import pytest
from anthropic.types import ContentBlockParam
from anthropic.types.beta import BetaContentBlockParam
from anthropic.types.tool_result_block_param import Content
from openai.types.responses import ResponseInputItemParam
from typing_extensions import get_type_hints, is_typeddict

import chat_formats
import peg
from chat_formats.adapters import anthropic, openai, responses
from tests.chat_formats.adapters.test_protocols import prepared
from tests.support import turns

QUESTION = {"role": "user", "content": "Rain?"}
BILLING = "x-anthropic-billing-header: cc_version=1.2.3; cch=0a1b2;"


def text(words):
    return {"type": "text", "text": words}


def samples(kind):
    """Small values of a type, among which each branch of each union occurs. Optional fields are left out."""
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if is_typeddict(kind):
        hints = get_type_hints(kind, include_extras=True).items()
        fields = {key: samples(hint) for key, hint in hints if typing.get_origin(hint) is typing.Required}
        first = {key: values[0] for key, values in fields.items()}
        return [first, *(first | {key: value} for key, values in fields.items() for value in values[1:])]
    if origin in (typing.Required, typing.Annotated):
        return samples(arguments[0])
    if origin is typing.Union:
        return [value for each in arguments for value in samples(each)]
    if origin in (list, Iterable):
        return [[value] for value in samples(arguments[0])]
    if origin is typing.Literal:
        return [arguments[0]]
    if hasattr(kind, "model_fields"):  # A block of a response, which has a twin among the typed dicts.
        return []
    return [{str: "a", int: 1, float: 1.0, bool: True}.get(kind, {})]


def with_result(*later, **fields):
    use = {"type": "tool_use", "id": "t", "name": "forecast", "input": {}}
    results = [{"type": "tool_result", "tool_use_id": "t"} | each for each in (fields, *later)]
    turns = [{"role": "user", "content": [result]} for result in results]
    return {"messages": [QUESTION, {"role": "assistant", "content": [use]}, *turns]}


def test_every_block_of_messages_is_read():
    blocks = samples(ContentBlockParam) + samples(BetaContentBlockParam)
    assert {"tool_search_tool_result", "compaction", "tool_addition"} <= {block["type"] for block in blocks}
    bodies = [{"messages": [{"role": "user", "content": [block]}]} for block in blocks]
    for body in bodies + [with_result(content=[block]) for block in samples(Content)]:
        anthropic.read_request(body, skip_hosted=True, placeholders=True)


def test_every_item_of_responses_is_read():
    refused = []
    for item in samples(ResponseInputItemParam):
        try:
            responses.read_request({"input": [item]}, skip_hosted=True, placeholders=True)
        except peg.Error:
            refused.append(item)
    assert refused == [{"type": "compaction_trigger"}, {"id": "a"}]


@pytest.mark.parametrize(
    ("api", "key", "part"),
    [
        (anthropic, "messages", {"type": "document", "source": {"type": "url", "url": "a.pdf"}}),
        (anthropic, "messages", {"type": "hologram", "data": "a"}),
        (responses, "input", {"type": "input_image", "file_id": "f"}),
        (responses, "input", {"type": "input_file", "file_id": "f"}),
        (responses, "input", {"type": "input_audio", "audio_url": "a.wav"}),
    ],
)
def test_a_part_without_a_conversion_is_an_error_or_a_text(api, key, part):
    body = {key: [{"role": "user", "content": [part]}]}
    with pytest.raises(peg.Error, match=rf"{key}\[0\].content\[0\] .*{part['type']}.*placeholders=True"):
        api.read_request(body)
    content = api.read_request(body, placeholders=True).messages[0]["content"]
    assert content == [text(f"[{part['type'].removeprefix('input_')} omitted]")]


@pytest.mark.parametrize("api", [openai, anthropic, responses], ids=lambda api: api.__name__)
def test_the_format_is_asked_for_placeholders(api):
    class Format:
        def prepare(self, *arguments, **options):
            return options

    body = {"messages": [QUESTION], "input": "Rain?"}
    assert api.read_request(body, placeholders=True).prepare(Format()) == {"placeholders": True}
    assert api.read_request(body).prepare(Format()) == {}


@pytest.mark.parametrize(
    ("api", "body"),
    [
        (anthropic, {"messages": [{"role": "assistant", "content": [{"type": "tool_use"}]}]}),
        (anthropic, {"messages": [{"role": "user", "content": [7]}]}),
        (responses, {"input": [{"type": "function_call", "call_id": "c"}]}),
        (responses, {"input": [{"role": "user", "content": [{"type": "input_text"}]}]}),
    ],
)
def test_a_faulty_part_is_never_a_placeholder(api, body):
    with pytest.raises(peg.Error, match=r"\[0\] is .*cannot be given to a model"):
        api.read_request(body, skip_hosted=True, placeholders=True)


# Messages


@pytest.mark.parametrize(
    "system", [[text(BILLING), text("Be brief.")], f"{BILLING}\nBe brief.", [text(f"{BILLING}\r\nBe brief.")]]
)
def test_the_billing_line_is_dropped(system):
    def read(system):
        return anthropic.read_request({"system": system, "messages": [QUESTION]})

    assert read(system) == read("Be brief.") and read(BILLING) == read(None)


def test_a_user_may_quote_the_billing_line():
    assert BILLING in prepared(anthropic, {"messages": [{"role": "user", "content": BILLING}]})[0]


def test_the_status_of_a_result_is_shown():
    def result(**fields):
        return anthropic.read_request(with_result(content="7", **fields)).messages[2]["content"]

    assert result(status="failed") == result(is_error=True) == [text("Error:"), text("7")]
    assert result(status="completed") == [text("7")]


def test_a_call_that_is_still_running_has_one_result_and_further_texts():
    *_, first, second = anthropic.read_request(
        with_result({"content": "8"}, content="7", status="running")
    ).messages
    assert (first["role"], first["content"]) == ("tool", [text("Still running:"), text("7")])
    assert second == {"role": "user", "content": [text("A further result of the call t:"), text("8")]}


def test_a_system_message_may_expire_or_change_the_effort():
    brief = {"role": "system", "content": "Be brief.", "clear_at": "next_user_message"}
    effort = {"role": "system", "output_config": {"effort": "low"}}
    assert len(anthropic.read_request({"messages": [QUESTION, brief]}).messages) == 2
    request = anthropic.read_request({"messages": [QUESTION, brief, effort, QUESTION]})
    assert (len(request.messages), request.variables["reasoning_effort"]) == (2, "low")


def test_the_summary_of_a_compaction_replaces_the_turns_before_it_and_is_not_continued():
    turn = {"role": "assistant", "content": [{"type": "compaction", "content": "It rained."}]}
    prompt = prepared(anthropic, {"system": "Be brief.", "messages": [QUESTION, turn]})[0]
    assert prompt.endswith("It rained.<|im_end|>\n<|im_start|>assistant\n")
    assert "Be brief." in prompt and QUESTION["content"] not in prompt


@pytest.mark.parametrize("fields", [{"continue_final_message": False}, {"add_generation_prompt": True}])
def test_a_last_message_is_not_continued_if_the_body_says_so(fields):
    body = {"messages": [QUESTION, {"role": "assistant", "content": "Yes."}]}
    assert prepared(anthropic, body | fields)[0].endswith("<|im_start|>assistant\n")


@pytest.mark.parametrize("block", [{"type": "container_upload"}, {"type": "image", "source": {"url": "a"}}])
def test_the_assistants_text_is_kept_beside_a_part_that_is_omitted(block):
    body = {"messages": [QUESTION, {"role": "assistant", "content": [text("See."), block]}, QUESTION]}
    prompt, _ = anthropic.read_request(body, placeholders=True).prepare(
        chat_formats.from_template(turns.TEMPLATE)
    )
    assert f"See.\n[{block['type']} omitted]" in prompt


@pytest.mark.parametrize("shape", [str, lambda words: [text(words)]], ids=["text", "parts"])
def test_the_billing_line_is_dropped_behind_a_proxy_too(shape):
    system = {"role": "system", "content": shape("x-anthropic-billing-header: cch=1;\nBe brief.")}
    assert openai.read_request({"messages": [system]}).messages[0]["content"] == shape("Be brief.")


def test_a_part_that_is_only_the_billing_line_leaves_no_blank_line():
    system = {"role": "system", "content": [text(BILLING), text("Be brief.")]}
    assert openai.read_request({"messages": [system]}).messages[0]["content"] == [text("Be brief.")]


# Responses


def test_a_result_without_an_id_has_its_name():
    output = {"type": "function_call_output", "name": "forecast", "namespace": "crm", "output": "Dry."}
    assert responses.read_request({"input": [output]}).messages == [
        {"role": "tool", "name": "crm__forecast", "content": [text("Dry.")]}
    ]


def test_the_last_update_of_a_setting_holds():
    answer = {"type": "json_schema", "name": "n", "schema": {"type": "integer"}}
    updates = [
        {"reasoning": {"effort": "high"}, "text": {"format": answer}},
        {"reasoning": {"effort": "low"}},
    ]
    items = [QUESTION, *({"type": "configuration_update"} | update for update in updates)]
    request = responses.read_request({"input": items, "reasoning": {"effort": "none"}})
    assert (request.response_format, request.variables["reasoning_effort"]) == (answer, "low")


def test_encrypted_reasoning_is_no_turn():
    item = {"type": "reasoning", "summary": [], "encrypted_content": "a"}
    assert len(responses.read_request({"input": [QUESTION, item]}).messages) == 1


def test_text_between_a_call_and_its_output_joins_the_calls_turn():
    items = [
        {"type": "function_call", "call_id": "c", "name": "clock", "arguments": "{}"},
        {"role": "assistant", "content": "Wait."},
        {"type": "function_call_output", "call_id": "c", "output": "Noon."},
    ]
    turn, result = responses.read_request({"input": items}).messages
    assert (turn["content"], turn["tool_calls"][0]["id"]) == ([text("Wait.")], result["tool_call_id"])


def test_instructions_a_developer_and_a_custom_call_reach_the_prompt():
    items = [
        {"role": "developer", "content": "Use knots."},
        {"type": "current_time_reminder", "current_time": "2020-01-01T12:00:00Z"},
        QUESTION,
        {"type": "custom_tool_call", "call_id": "c", "name": "log", "input": "calm sea"},
        {"type": "custom_tool_call_output", "call_id": "c", "output": "Saved."},
    ]
    prompt = prepared(responses, {"instructions": "Be brief.", "input": items})[0]
    assert all(words in prompt for words in ("Be brief.", "Use knots.", "2020-01-01", "calm sea", "Saved."))
