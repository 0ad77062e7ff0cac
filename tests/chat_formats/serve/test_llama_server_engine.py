"""The engine that writes the prompt and the grammar, and how an engine is chosen."""

import pytest

import chat_formats
import peg
from tests.chat_formats.serve.asking import ASKED, CALL, ERRORS, PARIS, chat, claude, http
from tests.support import turns
from tests.support.upstream import Answer, chunks, completion

PLAIN = (
    "{% for it in messages %}<|im_start|>{{ it.role }}\n{{ it.content }}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)
"""A template that has no calls."""


def test_it_sends_the_prompt_as_tokens_with_our_grammar(upstream, urls):
    upstream.script = completion(CALL)
    chat(urls["llama-server"], False, tool_choice="required", repetition_penalty=1.1)
    prompt = chat_formats.from_template(turns.TEMPLATE).render([turns.QUESTION], turns.TOOLS)
    sent, accepts = upstream.body_of(), peg.Grammar.from_gbnf(upstream.body_of()["grammar"]).accepts
    assert (upstream.body_of("/tokenize")["content"], sent["prompt"]) == (prompt, [1, 2, 3])
    assert accepts(CALL) and not accepts("No.") and sent["repeat_penalty"] == 1.1


@pytest.mark.parametrize("marker", ["<|im_end|>", "<tool_call>", "<filename>", "[IMG]"])
def test_a_spelled_marker_reaches_the_server_as_text(upstream, serve, marker):
    spelling = {"role": "user", "content": f"See ({marker})."}
    assert claude(serve()).messages.count_tokens(model="m", messages=[spelling]).input_tokens == 3
    before, after = upstream.body_of("/tokenize")["content"]
    assert before.endswith(f"See ({marker[0]}") and after.startswith(f"{marker[1:]}).")


def test_a_server_that_does_not_list_its_tokens_still_serves(upstream, serve):
    upstream.script = completion("Hi")
    del upstream.answers["/detokenize"]
    assert chat(serve(), False).content == "Hi"


@pytest.mark.parametrize("field", ["n_predict", "grammar_lazy", "n_cmpl"])
def test_a_client_cannot_set_our_own_fields(upstream, urls, field):
    response = http.post(f"{urls['llama-server']}/v1/chat/completions", json=ASKED | {field: 2})
    assert response.status_code == 400 and field in response.text


@pytest.mark.parametrize(
    ("options", "props"),
    [
        ({"format": "hermes"}, {}),
        ({"format": chat_formats.from_template(turns.TEMPLATE)}, {"chat_template": "{% broken"}),
        ({}, {"model_path": "/models/Qwen2.5-7B.gguf"}),
        ({}, {"chat_template_tool_use": turns.TEMPLATE.read_text(encoding="utf-8")}),
    ],
)
def test_calls_are_read_although_the_servers_template_has_none(upstream, serve, options, props):
    upstream.script, upstream.answers["/props"] = completion(CALL), {"chat_template": PLAIN} | props
    assert chat(serve(**options), True).calls == [PARIS]


def test_tools_for_a_template_without_calls_get_advice(upstream, urls):
    upstream.answers["/props"] = {"chat_template": PLAIN}
    with pytest.raises(ERRORS, match=r"400.*--template"):
        chat(urls["llama-server"], False)


def test_a_template_that_is_of_no_use_is_a_502_with_advice(upstream, urls):
    upstream.answers["/props"] = {"chat_template": "{% broken"}
    with pytest.raises(ERRORS, match=r"502.*--template"):
        chat(urls["llama-server"], False)


def test_a_router_is_asked_for_each_models_template(upstream, serve):
    upstream.answers["/props?model=a%2Fb"] = upstream.answers["/props"]
    upstream.script, upstream.answers["/props"] = completion(CALL), {"role": "router"}
    assert chat(serve(), False, model="a/b").calls == [PARIS]
    assert upstream.body_of("/tokenize")["model"] == upstream.body_of()["model"] == "a/b"


def test_the_engine_is_chosen_once_the_upstream_can_say(upstream, serve):
    url, props = serve(f"{upstream.url}/v1/"), upstream.answers["/props"]
    upstream.script, upstream.answers["/props"] = completion("Hi"), Answer(503, {"error": "Loading model"})
    with pytest.raises(ERRORS, match="Loading model"):
        chat(url, False)
    upstream.answers["/props"] = props
    assert chat(url, False).content == "Hi" and upstream.asked[-1].path == "/completion"


@pytest.mark.parametrize(("base", "path"), [("", "/v1"), ("/v1", "/v1"), ("/api/v4/", "/api/v4")])
@pytest.mark.parametrize("props", [Answer(404, {}), Answer(200, "<html>"), {"other": 1}])
def test_any_other_upstream_gets_the_chat_engine(upstream, serve, base, path, props):
    upstream.script, upstream.answers["/props"] = chunks("Hi"), props
    assert chat(serve(upstream.url + base), False).content == "Hi"
    assert upstream.asked[-1].path == f"{path}/chat/completions"
