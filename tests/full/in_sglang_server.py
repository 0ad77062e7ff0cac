"""The plug-in behind SGLang's own handlers of the chat APIs, which render the prompt and ask us."""

import pytest
from sglang.srt.parser.reasoning_parser import ReasoningParser

from chat_formats.adapters.sglang import hooks
from tests.full.clients import QUESTION, WHOLE_AND_STREAMED, chat_completions, responses
from tests.full.models import CALL, CUT_CALL, REPLY, PythonTokenizer
from tests.full.scripted_sglang import serving
from tests.support.replies import ARGUMENTS, REPLIES, TOOLS


@pytest.fixture
def server():
    with serving(PythonTokenizer("qwen3.5")) as running:
        yield running


def effort(level):
    return {"reasoning_effort": level}


def variables(**given):
    return {"chat_template_kwargs": given}


@WHOLE_AND_STREAMED
@pytest.mark.parametrize(
    ("name", "fields", "closer"),
    [
        ("minimax-m3", variables(thinking_mode="enabled"), "</mm:think>"),
        ("minimax-m3", variables(thinking_mode="disabled"), None),
        ("hy3", effort("high"), "</think:opensource>"),
        ("hy3", {}, None),
        ("nemotron-nano-v2", {}, "</think>"),
        ("nemotron-nano-v2", {"messages": [{"role": "user", "content": "Rain? /no_think"}]}, None),
        ("deepseek-v3.1", variables(thinking=True), "</think>"),
        ("deepseek-v3.1", {}, None),
    ],
)
def test_reasoning_is_open_if_the_prompt_has_opened_it(name, fields, closer, streams):
    with serving(PythonTokenizer(name)) as server:
        server.script(f"Hm.{closer}Yes." if closer else "Yes.")
        assert chat_completions(server, streams, **fields)[:2] == ("Hm." if closer else "", "Yes.")
        assert server.request.require_reasoning == bool(closer)


@pytest.mark.parametrize(
    ("level", "closer"),
    [("high", "</ifm|think>"), ("medium", "</ifm|think_fast>"), ("low", "</ifm|think_faster>")],
)
def test_a_grammar_waits_for_the_closer_of_the_efforts_own_reasoning(level, closer):
    with serving(tokenizer := PythonTokenizer("k2-horizon")) as server:
        server.script(f"Hm.{closer}Yes.")
        assert chat_completions(server, False, **effort(level))[:2] == ("Hm.", "Yes.")
    assert tokenizer.encode(closer) in server.request.sampling_params["custom_params"].values()
    assert closer in ReasoningParser("peg", tokenizer=tokenizer).detector.request_selectable_think_end_tokens


@WHOLE_AND_STREAMED
@pytest.mark.parametrize(
    ("thinks", "reply", "read"), [(True, " is dry.</think>No.", (" is dry.", "No.")), (False, "!", ("", "!"))]
)
def test_a_continued_message_goes_on_where_the_server_has_put_it(server, thinks, reply, read, streams):
    """SGLang writes it after the generation prompt, even if that opens reasoning."""
    server.script(reply)
    fields = {
        "messages": [QUESTION, {"role": "assistant", "content": "Oslo"}],
        "continue_final_message": True,
    }
    assert chat_completions(server, streams, **fields, **variables(enable_thinking=thinks))[:2] == read


KIMI_ID = "functions.forecast:{}"


@WHOLE_AND_STREAMED
@pytest.mark.parametrize("name", ["kimi-k2", "kimi-k2-thinking"])
@pytest.mark.parametrize("past_id", [KIMI_ID.format(0), "call_0d01"])
def test_the_id_of_a_call_names_its_tool_if_the_template_needs_that(name, past_id, streams):
    call = {"id": past_id, "type": "function", "function": {"name": "forecast", "arguments": ARGUMENTS}}
    result = {"role": "tool", "tool_call_id": past_id, "content": "Dry."}
    messages = [QUESTION, {"role": "assistant", "content": "", "tool_calls": [call]}, result]
    with serving(PythonTokenizer(name)) as server:
        server.script(REPLIES["kimi-k2"])
        sent = server.openai.chat.completions.create(
            model="m", messages=messages, tools=TOOLS, stream=streams
        )
        parts = [chunk.choices[0].delta for chunk in sent] if streams else [sent.choices[0].message]
    assert [call.id for part in parts for call in part.tool_calls or ()] == [KIMI_ID.format(1)]
    assert server.prompt.count(KIMI_ID.format(0)) == 2


@WHOLE_AND_STREAMED
@pytest.mark.parametrize("choice", ["auto", "required"])
def test_a_tool_that_comes_twice_counts_once(server, choice, streams):
    server.script(REPLY)
    assert chat_completions(server, streams, TOOLS * 2, tool_choice=choice).calls == [CALL]
    assert not server.request.sampling_params.get("json_schema")


@WHOLE_AND_STREAMED
def test_a_call_that_is_cut_off_is_not_finished_when_arguments_stream(server, streams, monkeypatch):
    monkeypatch.setenv("PEG_STREAM_ARGUMENTS", "1")
    server.script(REPLY[: REPLY.index(CUT_CALL)] + CUT_CALL)
    answer = chat_completions(server, streams, TOOLS)
    assert (answer.calls, answer.awaits_results) == ([("forecast", '{"city": "Os')] * streams, False)


def test_a_call_that_leaves_reasoning_open_starts_the_grammar(server):
    call = REPLY[REPLY.index("<tool_call>") :]
    server.script("Hm.\n" + call)
    for choice in ("required", "auto"):
        answer = chat_completions(server, False, TOOLS, tool_choice=choice, parallel_tool_calls=False)
        assert (answer.reasoning, answer.calls) == ("Hm.", [CALL])
        assert server.allows("Hm.\n" + call) and not server.allows("Hm.\n" + call.replace("3", "x"))


def test_the_grammar_also_starts_at_a_call_that_reasoning_only_mentions(server):
    """That is the price of the test above, since SGLang goes by the opener's token alone."""
    server.script(reply := "The tag is `<tool_call>`.\n</think>\n\nYes.")
    assert chat_completions(server, False, TOOLS, parallel_tool_calls=False).content == "Yes."
    assert not server.allows(reply)


UNMARKED = f'{{"name": "forecast", "arguments": {ARGUMENTS}}}'


@WHOLE_AND_STREAMED
@pytest.mark.parametrize(
    ("ask", "fields", "answer"),
    [
        (chat_completions, {"parallel_tool_calls": False}, f"[{UNMARKED}, {UNMARKED}]"),
        (responses, {"parallel_tool_calls": False}, f"[{UNMARKED}, {UNMARKED}]"),
        (chat_completions, {"tool_choice": {"type": "function", "function": {"name": "clock"}}}, UNMARKED),
        (responses, {"tool_choice": {"type": "function", "name": "clock"}}, UNMARKED),
        (chat_completions, {"response_format": {"type": "json_object"}}, UNMARKED),
        (responses, {"text": {"format": {"type": "json_object"}}}, UNMARKED),
        (chat_completions, {"regex": ".*"}, UNMARKED),
    ],
)
def test_mending_leads_to_no_call_that_the_request_forbids(server, ask, fields, answer, streams):
    server.script(f"Hm.\n</think>\n\n{answer}")
    assert len(ask(server, streams, TOOLS).calls) == answer.count("forecast")
    limited = ask(server, streams, TOOLS, **fields)
    assert len(limited.calls) < answer.count("forecast") and UNMARKED in limited.content


def test_the_grammar_begins_where_the_prompt_ends():
    reply = REPLIES["kimi-k3"].partition("<|open|>response<|sep|>")[2]
    with serving(PythonTokenizer("kimi-k3", ["<|open|>", "<|close|>", "<|sep|>"])) as server:
        server.script(reply)
        answer = chat_completions(
            server, False, TOOLS, parallel_tool_calls=False, **variables(thinking=False)
        )
        assert answer.calls == [CALL] and server.allows(reply)
        assert server.allows("Yes.<|close|>response<|sep|><|close|>message<|sep|>")


def test_a_method_that_the_server_lacks_is_only_warned_of(caplog):
    hooks._wrap(ReasoningParser, "renamed", print)
    assert "ReasoningParser.renamed" in caplog.text


@WHOLE_AND_STREAMED
def test_a_server_with_other_parsers_is_left_as_it_is(streams):
    with serving(PythonTokenizer("qwen3.5", markers=[]), "qwen3_coder", "qwen3") as server:
        server.script(REPLY)
        assert chat_completions(server, streams, TOOLS).calls == [CALL]
    assert server.request.sampling_params["spaces_between_special_tokens"]


def test_the_servers_strict_level_holds_calls_to_their_schemas(server, monkeypatch):
    monkeypatch.setenv("SGLANG_TOOL_STRICT_LEVEL", "2")
    server.script(REPLY)
    chat_completions(server, False, TOOLS)
    assert server.allows(REPLY) and not server.allows(REPLY.replace("3", "x"))
