"""A request of any chat API in one common form, and the helpers with which each API's reader makes it."""

from __future__ import annotations

import json
from collections.abc import Iterator
from functools import lru_cache
from inspect import signature
from reprlib import repr as brief
from typing import TYPE_CHECKING, Any, Literal

from attrs import field, frozen

from chat_formats import ChatParser, Prompt, RequestError
from chat_formats.tools import Json, json_copy

if TYPE_CHECKING:
    from chat_formats import TemplateFormat

__all__ = ["ChatRequest"]

PROMPT_ENDINGS = ("add_generation_prompt", "continue_final_message")
"""The two options of `render` that are the client's to set, as in vLLM. They say where the prompt ends."""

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
    """The options of a format's `prepare` and `render`, with those that a subclass only passes on."""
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


def refuse(asked: dict[str, object], reason: str) -> None:
    """Raises for the first field whose value here is true. No field that shapes a reply may go unheeded."""
    for name, is_asked in asked.items():
        if is_asked:
            raise RequestError(f"{name} {reason}")


def refuse_unwritten(asked: dict[str, object]) -> None:
    refuse(asked, "is not supported: a response holds one reply, with its reasoning, text and calls")


def refuse_stored(asked: dict[str, object]) -> None:
    refuse(asked, "refers to what a server has stored: send the whole conversation")


def refuse_hosted(asked: dict[str, object]) -> None:
    refuse(asked, "asks for a tool that its provider hosts; read_request leaves it out with skip_hosted=True")


def template_variables(body: Json, effort: object, thinks: bool | None = None) -> Json:
    """The chat template's variables, from the request's effort of reasoning and its switch for thinking.

    `chat_template_kwargs`, a field that vLLM and llama-server take, wins over both.
    """
    variables = {} if effort is None else {"reasoning_effort": effort, "enable_thinking": effort != "none"}
    switch = {} if thinks is None else {"enable_thinking": thinks}
    endings = {key: body[key] for key in PROMPT_ENDINGS if key in body}
    variables |= switch | endings | section(body, "chat_template_kwargs")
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
            if type(limit := body[key]) is not int:
                raise RequestError(f"{key} must be an integer, not {brief(limit)}")
            return limit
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


def text_part(text: str) -> Json:
    return {"type": "text", "text": text}


def tool_call(id: object, name: str, arguments: object) -> Json:
    """A call in the shape of chat completions. One without an id is paired with its result by order."""
    call = {"type": "function", "function": {"name": name, "arguments": arguments}}
    return {"id": id, **call} if id else call


def placeholder(part: object, place: str, is_allowed: bool) -> Json:
    """The part that stands for one that cannot be converted, such as a PDF. It has nothing but the type."""
    if not isinstance(part, dict) or not isinstance(kind := part.get("type"), str) or not kind:
        raise unsupported(part, place)
    if not is_allowed:
        raise RequestError(f"{unsupported(part, place)}; with placeholders=True, a short text stands for it")
    return {"type": kind}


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
