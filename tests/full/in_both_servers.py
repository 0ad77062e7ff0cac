"""What holds in vLLM and in SGLang alike, through each chat API, with its own client."""

import anthropic
import openai
import pytest

from tests.full import clients, scripted_sglang
from tests.full.clients import WHOLE_AND_STREAMED
from tests.full.models import CALL, CUT_CALL, REPLY, PythonTokenizer, template
from tests.support import outside
from tests.support.replies import SAID, THOUGHT, TOOLS

EACH_API = pytest.mark.parametrize("ask", [clients.chat_completions, clients.responses, clients.messages])


@pytest.fixture(scope="module", params=["vllm", "sglang"])
def server(request):
    if request.param == "vllm":
        serving = outside.module("vllm_http").serving(template=template("qwen3.5"))
    else:
        serving = scripted_sglang.serving(PythonTokenizer("qwen3.5"))
    with serving as running:
        yield running


@EACH_API
@WHOLE_AND_STREAMED
def test_a_reply_is_read(server, ask, streams):
    server.script(REPLY)
    assert ask(server, streams, TOOLS) == (THOUGHT, SAID, [CALL], True)


@EACH_API
@pytest.mark.parametrize("step", [7, 999])
def test_a_step_of_a_stream_may_hold_many_parts(server, ask, step):
    server.script(f"{REPLY}\n{REPLY[REPLY.index(CUT_CALL) :]}", step=step)
    assert ask(server, True, TOOLS) == (THOUGHT, SAID, [CALL, CALL], True)


@EACH_API
@WHOLE_AND_STREAMED
def test_markers_reach_us_as_written_without_tools_too(server, ask, streams):
    server.script("Hm.\n</think>\n\nYes <")
    assert ask(server, streams) == ("Hm.", "Yes <", [], False)


@EACH_API
@WHOLE_AND_STREAMED
def test_reasoning_that_is_cut_off_keeps_its_end(server, ask, streams):
    server.script("If a <")
    assert ask(server, streams, TOOLS) == ("If a <", "", [], False)


@WHOLE_AND_STREAMED
def test_thinking_may_be_off(server, streams):
    server.script("Yes.")
    answer = clients.chat_completions(server, streams, chat_template_kwargs={"enable_thinking": False})
    assert answer == ("", "Yes.", [], False)


@WHOLE_AND_STREAMED
def test_a_slip_is_mended(server, streams):
    server.script(REPLY.replace("forecast", "Forecast"))
    assert clients.chat_completions(server, streams, TOOLS).calls == [CALL]


@EACH_API
@WHOLE_AND_STREAMED
def test_a_half_written_call_is_text(server, ask, streams):
    server.script(f"Hm.\n</think>\n\n{CUT_CALL}")
    assert ask(server, streams, TOOLS) == ("Hm.", CUT_CALL, [], False)


@EACH_API
@WHOLE_AND_STREAMED
def test_a_half_written_call_does_not_join_a_whole_one(server, ask, streams):
    server.script(f"{REPLY}\n{CUT_CALL}")
    assert ask(server, streams, TOOLS) == (THOUGHT, f"{SAID}\n\n{CUT_CALL}", [CALL], True)


@EACH_API
@WHOLE_AND_STREAMED
def test_two_different_tools_of_one_name_are_refused(server, ask, streams):
    server.script(REPLY)
    twin = {"type": "function", "function": TOOLS[1]["function"] | {"name": "forecast"}}
    with pytest.raises((openai.BadRequestError, anthropic.BadRequestError), match="forecast"):
        ask(server, streams, [*TOOLS, twin])
