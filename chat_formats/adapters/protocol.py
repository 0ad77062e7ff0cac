"""A request of any chat API in one common form, and the helpers with which each API's reader makes it."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from functools import lru_cache
from inspect import signature
from reprlib import repr as brief
from typing import TYPE_CHECKING, Any, Literal

from attrs import field, frozen

from chat_formats import ChatParser, Prompt, RequestError
from chat_formats.content import omitted, text_part
from chat_formats.tools import Json, json_copy

if TYPE_CHECKING:
    from chat_formats import TemplateFormat

__all__ = ["ChatRequest"]

PROMPT_ENDINGS = ("add_generation_prompt", "continue_final_message")
"""The two options of `render` that are the client's to set, as in vLLM. They say where the prompt ends."""

_NOT_IN_A_RESPONSE = "is not supported: a response holds one reply, with its reasoning, text and calls"
_STORED = "refers to what a server has stored: send the whole conversation"
_ENGINES_OWN = "is one engine's own constraint, and is not supported: use the API's field for a schema"
REFUSED = {
    **dict.fromkeys(("audio", "background", "compaction", "echo", "moderation"), _NOT_IN_A_RESPONSE),
    **dict.fromkeys(("logprobs", "top_logprobs"), _NOT_IN_A_RESPONSE),
    **dict.fromkeys(("conversation", "previous_response_id", "prompt"), _STORED),
    **dict.fromkeys(("ebnf", "grammar", "json_schema", "regex", "structured_outputs"), _ENGINES_OWN),
    **dict.fromkeys(("guided_choice", "guided_grammar", "guided_json", "guided_regex"), _ENGINES_OWN),
    "chat_template": "is not supported: the server chooses the template",
}
"""The fields, of any API, that ask for what we cannot give, each with the reason for refusing it."""
_HOSTED = ("mcp_servers", "web_search_options")
_BILLING_LINE = re.compile(r"\A\s*x-anthropic-billing-header:.*\n*")

as_json = json.JSONEncoder(ensure_ascii=False).encode


@frozen
class ChatRequest:
    """A request of any API, with its messages and options as `TemplateFormat.prepare` takes them."""

    messages: list[Json]
    tools: list[Json] | None = None
    tool_choice: Any = "auto"
    parallel_tool_calls: bool | None = True
    response_format: Any = None
    variables: Json = field(factory=dict)
    """Variables for the chat template, such as `enable_thinking`."""
    max_tokens: int | None = None
    stop: tuple[str, ...] = ()
    """The client's own stop strings, which you give to the engine."""
    placeholders: bool = False
    """Whether a part that the template cannot carry becomes a short text in the prompt, and not an error."""
    include_usage: bool = False
    """Whether a stream of chat completion chunks is to end with `Completion.usage_chunk`."""
    reasoning_display: Literal["text", "summary", "omitted"] = "text"
    """How the response is to show reasoning. A writer that is given this request follows it."""

    def prepare(self, chat_format: TemplateFormat, **options: Any) -> tuple[Prompt, ChatParser]:
        """Makes the prompt and the parser. `options`, such as `mend=True`, go to the format's `prepare`."""
        kind: type = type(chat_format)
        if taken := self.variables.keys() & _options_of_server(kind):
            raise RequestError(
                f"chat_template_kwargs: {min(taken)!r} is an option of the server, and no template variable"
            )
        request = self.tools, self.tool_choice, self.parallel_tool_calls, self.response_format
        own: Json = {"placeholders": True} if self.placeholders else {}
        return chat_format.prepare(self.messages, *request, **self.variables | own | options)


@lru_cache(maxsize=8)
def _options_of_server(kind: type) -> frozenset[str]:
    """The parameters of a format's `prepare` and `render`, which a client must not set as template variables.

    Base classes count too, since a subclass passes some options on to them unnamed.
    """
    methods = [
        vars(each)[name] for each in kind.__mro__ for name in ("prepare", "render") if name in vars(each)
    ]
    parameters = (each for method in methods for each in signature(method).parameters.values())
    return frozenset(it.name for it in parameters if it.kind is not it.VAR_KEYWORD).difference(PROMPT_ENDINGS)


# The fields of a body


def plain_body(body: object) -> Json:
    """A copy of a request's body that holds only JSON's types, without the top-level fields that are null."""
    copy = json_copy(body, "the request")
    if not isinstance(copy, dict):
        raise RequestError(f"a request must be an object, not {brief(copy)}")
    return {key: value for key, value in copy.items() if value is not None}


def section(holder: Json, key: str, place: str = "") -> Json:
    """The object under a key, or an empty one if there is none. `place` names a holder inside the body."""
    if (found := holder.get(key)) is None:
        return {}
    if not isinstance(found, dict):
        raise RequestError(f"{place}{'.' if place else ''}{key} must be an object, not {brief(found)}")
    return found


def listed(value: object, place: str) -> Iterator[tuple[Any, str]]:
    """Checks that a value is a list, and yields each item with its place for errors, such as `input[2]`."""
    if not isinstance(value, list):
        raise RequestError(f"{place} must be a list, not {brief(value)}")
    return ((item, f"{place}[{index}]") for index, item in enumerate(value))


def check_fields(body: Json, skip_hosted: bool) -> None:
    """Raises a `RequestError` for a field that asks for what our responses cannot give."""
    for key, reason in REFUSED.items():
        if body.get(key) not in (None, False, "", []):
            raise RequestError(f"{key} {reason}")
    if body.get("n", 1) != 1:
        raise RequestError(f"n other than 1 {_NOT_IN_A_RESPONSE}")
    if body.get("modalities") not in (None, [], ["text"]):
        raise RequestError(f"modalities other than text {_NOT_IN_A_RESPONSE}")
    if any(name == "message.output_text.logprobs" for name, _ in listed(body.get("include", []), "include")):
        raise RequestError(f"include with logprobs {_NOT_IN_A_RESPONSE}")
    for key, inner in (("thread", "previous_message_id"), ("resumption", "token")):
        if section(body, key).get(inner):
            raise RequestError(f"{key}.{inner} {_STORED}")
    for key in _HOSTED:
        if body.get(key) not in (None, []) and not skip_hosted:
            raise RequestError(
                f"{key} asks for a tool that its provider hosts; "
                "read_request leaves it out with skip_hosted=True"
            )


def template_variables(body: Json, effort: object) -> Json:
    """The chat template's variables, from the request's effort of reasoning and its switch for thinking.

    Clients send each API's switch to the others too. `chat_template_kwargs`, a field that vLLM and
    llama-server take, wins over all.
    """
    variables = {} if effort is None else {"reasoning_effort": effort, "enable_thinking": effort != "none"}
    match body:
        case {"thinking": {"type": kind}}:
            variables["enable_thinking"] = kind != "disabled"
        case {"thinking": bool(is_on)} | {"reasoning": {"enabled": bool(is_on)}}:
            variables["enable_thinking"] = is_on
        case {"thinking": str(text)}:
            raise RequestError(f"thinking must be an object, not {brief(text)}")
    variables |= {key: body[key] for key in ("enable_thinking", "documents", *PROMPT_ENDINGS) if key in body}
    variables |= section(body, "chat_template_kwargs")
    if (thinks := variables.get("enable_thinking")) not in (None, True, False):
        raise RequestError(f"enable_thinking must be true or false, not {brief(thinks)}")
    for key in PROMPT_ENDINGS:
        if not isinstance(variables.get(key, False), bool):
            raise RequestError(f"{key} must be true or false, not {brief(variables[key])}")
    if all(map(variables.get, PROMPT_ENDINGS)):
        raise RequestError("add_generation_prompt and continue_final_message cannot both be true")
    return variables


def token_limit(body: Json, *keys: str) -> int | None:
    """The count of tokens under the first of these keys that the body has."""
    for key in keys:
        if key in body:
            if type(limit := body[key]) not in (int, float) or limit % 1 != 0:
                raise RequestError(f"{key} must be an integer, not {brief(limit)}")
            return int(limit)
    return None


def stop_strings(body: Json, key: str) -> tuple[str, ...]:
    given = body.get(key, [])
    texts = [given] if isinstance(given, str) else given
    if not isinstance(texts, list) or not all(isinstance(text, str) for text in texts):
        raise RequestError(f"{key} must be a string or a list of strings, not {brief(given)}")
    return tuple(filter(None, texts))


# The parts of a conversation


def paragraphs(*texts: object) -> str:
    """Joins the texts that are not empty, with a blank line between them."""
    return "\n\n".join(str(text) for text in texts if text)


def without_billing_line(text: str) -> str:
    """Removes the first line of Claude Code's system prompt, which varies and so defeats prompt caching."""
    return _BILLING_LINE.sub("", text)


def found_tool(name: str) -> Json:
    """What the model is told of a tool that its search has loaded."""
    return text_part(f"Found the tool {name}.")


def tool_call(id: object, name: str, arguments: object) -> Json:
    """A call in the shape of chat completions. One without an id is paired with its result by order."""
    call = {"type": "function", "function": {"name": name, "arguments": arguments}}
    return {"id": id, **call} if id else call


def placeholder(part: object, place: str, is_allowed: bool) -> Json:
    """The text that stands for a part that cannot be converted, such as a PDF."""
    if not isinstance(part, dict) or not isinstance(kind := part.get("type"), str) or not kind:
        raise unsupported(part, place)
    if not is_allowed:
        raise RequestError(f"{unsupported(part, place)}; with placeholders=True, a short text stands for it")
    return omitted(kind)


def hosted(kind: str, place: str) -> RequestError:
    """The error for a hosted tool's call or result in the history."""
    return RequestError(
        f"{place} is a hosted tool's {kind!r}, which cannot be given to a model; read_request leaves it out"
        " with skip_hosted=True"
    )


def unsupported(value: object, place: str) -> RequestError:
    """The error for a part of a request that cannot be converted."""
    kind = value.get("type") if isinstance(value, dict) else None
    what = f"an incomplete or unsupported {kind!r}" if kind else brief(value)
    return RequestError(f"{place} is {what}, which cannot be given to a model")
