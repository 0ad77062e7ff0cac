"""Translates a job into the body of a request to an OpenAI-compatible server."""

from __future__ import annotations

import re
from collections.abc import Collection

from chat_formats.adapters.protocol import PROMPT_ENDINGS, ChatRequest, as_json
from chat_formats.request import read_options
from chat_formats.serve.events import json_object
from chat_formats.serve.job import SWITCHES, Job
from chat_formats.templates.render.media import FIRST_USER, with_media_placed
from chat_formats.templates.render.messages import PLACE, REASONING_KEYS, plain_messages, reasoning_of
from chat_formats.templates.render.tools import by_name
from chat_formats.templates.render.turns import for_any_template
from chat_formats.tools import Json
from peg import limits

EXTRAS = {
    "limit": re.compile(r"max_(completion_|new_)?tokens|in the completion|output tokens"),
    "max_tokens": re.compile(r"(?i)use \W?max_completion_tokens"),
    "usage": re.compile(r"stream_options"),
    "effort": re.compile(r"(?i)reasoning(?!_content)|think"),
    "variables": re.compile(r"chat_template_kwargs"),
    "past-reasoning": re.compile(r"reasoning(?!.effort)"),
    "named-choice": re.compile(r"tool_choice"),
    "media": re.compile(
        r"(?is)^(?=.*(image|audio|video|vision|multimodal))"
        r".*(support|required|allowed|at most|not a |unknown)"
    ),
}
"""The features that a request can do without, each with a pattern for the errors that refuse it.

Servers differ in which they support, and there is no way to ask. Media are among them because a client sends
its whole history each time, so one image would make every later request to a text-only model fail.
"""

MEDIA = ("image_url", "input_audio", "video_url")
_TOP_LEVEL_VARIABLES = ("reasoning_effort", "documents", *PROMPT_ENDINGS)
"""The template variables that servers take at the top level, and not in `chat_template_kwargs`."""


def chat_body(job: Job, without: Collection[str] = ()) -> Json:
    """The body, without those `EXTRAS` whose keys are in `without`.

    The stop strings are not sent, since `Reply` applies them.
    """
    body = {**job.options, "model": job.model, "messages": _messages(job.request, without), "stream": True}
    body |= _tool_fields(job, without) | _switches(job, without)
    if response_format := job.request.response_format:
        body["response_format"] = _nested_response_format(response_format)
    if "limit" not in without:
        key = "max_completion_tokens" if "max_tokens" in without else "max_tokens"
        body[key] = limits.REPLY_TOKENS if job.limit is None else max(job.limit, 1)  # Most servers refuse 0.
    if "usage" not in without:
        body["stream_options"] = {"include_usage": True}
    return body


def _messages(request: ChatRequest, without: Collection[str]) -> list[Json]:
    """The conversation in a shape that most servers and their templates accept."""

    def takes(role: str, kind: str) -> bool:
        return role in ("user", FIRST_USER) and kind in MEDIA and "media" not in without

    plain = plain_messages(request.messages, reads_json=False)
    messages = for_any_template(with_media_placed(plain, takes, placeholders=True))
    for message in messages:
        reasoning = reasoning_of(message)
        for key in (PLACE, *REASONING_KEYS):
            message.pop(key, None)
        if reasoning and "past-reasoning" not in without:  # Servers differ in which key they read.
            message["reasoning_content"] = message["reasoning"] = reasoning
        message.setdefault("content", None)
        for call in message.get("tool_calls", ()):
            call["function"]["arguments"] = _arguments(call["function"]["arguments"])
    return messages


def _arguments(given: Json | str) -> str:
    """A past call's arguments as the JSON of an object. Broken ones are wrapped, or a server would refuse."""
    if isinstance(given, dict):
        return as_json(given)
    return as_json({"invalid_arguments": given}) if json_object(given) is None else given


def _tool_fields(job: Job, without: Collection[str]) -> Json:
    request = job.request
    functions = [tool["function"] for tool in by_name(request.tools or []).values()]
    options = read_options(
        bool(functions), request.tool_choice, request.parallel_tool_calls, request.response_format
    )
    if not functions:
        return {}
    chosen, must_call = options.chosen, options.without_tools.must_call
    choice: Json | str = "none" if chosen == () else "required" if must_call else "auto"
    if chosen and must_call and len(chosen) == 1 and "named-choice" not in without:
        choice = {"type": "function", "function": {"name": chosen[0]}}
    elif chosen:  # Few servers know `allowed_tools`, so the other tools are left out instead.
        functions = [function for function in functions if function["name"] in chosen]
    fields: Json = {
        "tools": [{"type": "function", "function": it} for it in functions],
        "tool_choice": choice,
    }
    if not options.without_tools.parallel or job.body.get("parallel_tool_calls"):
        fields["parallel_tool_calls"] = options.without_tools.parallel
    return fields


def _switches(job: Job, without: Collection[str]) -> Json:
    """The fields that steer the chat template, such as whether the model thinks.

    A client of Chat Completions has written them for this upstream, so they are passed on unchanged. Those of
    the other APIs are translated.
    """
    if job.is_chat_completion:
        return {key: job.body[key] for key in SWITCHES if job.body.get(key) is not None}
    variables = dict(job.request.variables)
    if variables.get("enable_thinking") is False:
        variables["reasoning_effort"] = "none"
    if variables.get("continue_final_message"):
        variables["add_generation_prompt"] = False
    fields = {key: variables.pop(key) for key in _TOP_LEVEL_VARIABLES if key in variables}
    if "effort" in without:
        fields.pop("reasoning_effort", None)
    if variables and ("variables" not in without or job.body.get("chat_template_kwargs")):
        fields["chat_template_kwargs"] = variables
    return fields


def _nested_response_format(response_format: Json) -> Json:
    """Moves a schema under the key `json_schema`. The other two APIs have it at the top level."""
    if response_format["type"] != "json_schema" or "json_schema" in response_format:
        return response_format
    fields = {key: value for key, value in response_format.items() if key != "type"}
    return {"type": "json_schema", "json_schema": {"name": "answer", **fields}}
