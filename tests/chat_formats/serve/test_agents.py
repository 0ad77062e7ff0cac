"""Requests in the shapes that Codex, Claude Code and Vercel's AI SDK send."""

import json

from tests.chat_formats.serve.asking import CALL, FUNCTION, claude, each_engine, gpt, http, script
from tests.support import turns

PNG = "iVBORw0KGgo="

CODEX = {
    "model": "qwen3",
    "instructions": "Be brief.",
    "input": [
        *(
            {"role": "developer", "content": [{"type": "input_text", "text": it}]}
            for it in ("Rule.", "Skill.")
        ),
        *({"role": "user", "content": [{"type": "input_text", "text": it}]} for it in ("Folder.", "Look.")),
        {"type": "function_call", "call_id": "a", "name": "view", "namespace": "files", "arguments": "{}"},
        {
            "type": "function_call_output",
            "call_id": "a",
            "output": [{"type": "input_image", "image_url": f"data:image/png;base64,{PNG}"}],
        },
    ],
    "tools": [
        {"type": "namespace", "name": "files", "tools": [{"type": "function", "name": "view"}]},
        {"type": "custom", "name": "patch"},
        {"type": "web_search"},
    ],
    "store": False,
    "reasoning": {"summary": "auto"},
    "include": ["reasoning.encrypted_content"],
    "prompt_cache_key": "k",
}


def claude_code(conversation):
    image = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": PNG}}
    results = {"a": [image], "b": [{"type": "tool_reference", "tool_name": "get_weather"}]}
    calls = [{"type": "tool_use", "id": id, "name": "Read", "input": {}} for id in results]
    return {
        "model": "qwen3",
        "system": [
            {"type": "text", "text": f"x-anthropic-billing-header: cch={conversation};"},
            {"type": "text", "text": "Be brief.", "cache_control": {"type": "ephemeral"}},
        ],
        "messages": [
            turns.QUESTION,
            {"role": "system", "content": "Reminder."},
            {"role": "assistant", "content": calls},
            {
                "role": "user",
                "content": [
                    {"type": "tool_result", "tool_use_id": id, "content": results[id]} for id in results
                ],
            },
        ],
        "tools": [
            {"name": "Read", "input_schema": {"type": "object"}},
            {"name": "get_weather", "input_schema": FUNCTION["parameters"], "defer_loading": True},
        ],
        "thinking": {"type": "adaptive"},
        "output_config": {"effort": "high"},
        "context_management": {"edits": [{"type": "clear_thinking_20251015", "keep": "all"}]},
    }


def given_to_model(upstream, engine):
    return json.dumps(upstream.body_of("/tokenize" if engine == "llama-server" else ""))


@each_engine
def test_codex(upstream, urls, engine):
    calls = ({"name": "files__view", "arguments": {}}, {"name": "patch", "arguments": {"input": "+a\n"}})
    upstream.script = script(
        engine, "\n".join(f"<tool_call>\n{json.dumps(it)}\n</tool_call>" for it in calls)
    )
    events = gpt(urls[engine]).responses.create(**CODEX, stream=True, extra_body={"client_metadata": {}})
    view, patch = [*events][-1].response.output
    assert (view.namespace, view.name, patch.type, patch.input) == (
        "files",
        "view",
        "custom_tool_call",
        "+a\n",
    )
    given = given_to_model(upstream, engine)
    assert all(text in given for text in ("Be brief.", "Rule.", "Skill.", "Folder.", "Look.", "files__view"))
    assert "web_search" not in given and (PNG if engine == "chat" else "[image omitted]") in given
    if engine == "chat":
        sent = upstream.body_of()
        assert [it["role"] for it in sent["messages"]] == ["system", "user", "assistant", "tool", "user"]
        assert not {"store", "include", "prompt_cache_key", "client_metadata", "reasoning"} & sent.keys()


@each_engine
def test_claude_code(upstream, urls, engine):
    upstream.script, client, given = script(engine, CALL), claude(urls[engine]).beta.messages, []
    for conversation in (1, 2):
        with client.stream(**claude_code(conversation), max_tokens=32000) as stream:
            assert stream.get_final_message().content[0].input == {"city": "Paris"}
        given.append(given_to_model(upstream, engine))
    assert given[0] == given[1] and "billing" not in given[0] and "cache_control" not in given[0]
    assert "Reminder." in given[0] and "Found the tool get_weather" in given[0]
    if engine == "chat":
        roles = [it["role"] for it in upstream.body_of()["messages"]]
        assert roles == ["system", "user", "assistant", "tool", "tool", "user"]
    assert client.count_tokens(**claude_code(1)).input_tokens > 0


@each_engine
def test_vercels_references_get_advice(urls, engine):
    body = {"model": "m", "input": [turns.QUESTION, {"type": "item_reference", "id": "msg_1"}]}
    response = http.post(f"{urls[engine]}/v1/responses", json=body)
    assert response.status_code == 400 and "store: false" in response.json()["error"]["message"]


def test_the_prompt_mentions_an_answers_schema(upstream, urls):
    upstream.script = script("llama-server", '{"capital": "Paris", "sure": true}')
    fields = {"messages": [turns.QUESTION], "tools": turns.TOOLS, "response_format": turns.CAPITAL_FORMAT}
    gpt(urls["llama-server"]).chat.completions.create(model="m", **fields)
    assert '"capital"' in "".join(upstream.body_of("/tokenize")["content"])
