"""The engine for llama-server's own API: we write the prompt and the grammar, and parse the reply."""

from __future__ import annotations

import re
from collections.abc import AsyncGenerator
from contextlib import aclosing

from attrs import evolve
from starlette.concurrency import run_in_threadpool

import peg
from chat_formats import (
    ChatFormat,
    ChatParser,
    ChatStream,
    Delta,
    RequestError,
    Status,
    TemplateFormat,
    from_template,
)
from chat_formats.adapters.llama_server import request_fields, tokenize_fields
from chat_formats.registry import of_model
from chat_formats.serve.errors import ApiError, broke_off, unreadable
from chat_formats.serve.events import DONE
from chat_formats.serve.job import Job
from chat_formats.serve.reply import Reply, Usage
from chat_formats.serve.upstream import Upstream
from chat_formats.templates.render.media import with_media_placed
from chat_formats.templates.render.messages import plain_messages
from chat_formats.tools import Json
from peg import limits

_RESPONSE_SHAPE_FIELDS = ("n_cmpl", "n_probs", "response_fields")
"""The fields with which llama-server would answer in a shape that we do not read."""
_LARGEST_INT = 2**31 - 1
_LIKE_A_SPECIAL_TOKEN = re.compile(r"<[^\s<>]{1,64}>|\[[^\s\[\]]{1,64}\]")


async def is_llama_server(upstream: Upstream) -> bool:
    """Whether the upstream has llama-server's `/props`. It raises if the upstream is down or loading."""
    try:
        props = await upstream.ask(f"{upstream.root}/props")
    except ApiError as error:
        if error.upstream_status in (None, 429, 502, 503, 504):
            raise
        return False
    return "chat_template" in props or props.get("role") == "router"


class LlamaServer:
    """The `llama-server` engine.

    Given a `TemplateFormat`, it ignores the server's template. Given any other format, it writes prompts with
    the server's template and reads replies in that format.
    """

    def __init__(self, upstream: Upstream, chat_format: ChatFormat | None) -> None:
        self._upstream, self._format = upstream, chat_format
        self._special_tokens: dict[str, peg.Vocabulary | None] = {}

    async def count_tokens(self, job: Job) -> int:
        props = await self._props(job)
        tokens, _ = await self._prepare(job, props, await self._format_of(job, props))
        return len(tokens)

    async def generate(self, job: Job, reply: Reply) -> AsyncGenerator[list[Delta]]:
        props = await self._props(job)
        chat_format = await self._format_of(job, props)
        tokens, parser = await self._prepare(job, props, chat_format)
        fields, stream = await run_in_threadpool(
            lambda: (_completion_body(job, props, tokens, parser), _warm_stream(parser))
        )
        reply.format_name, reply.usage = chat_format.name, Usage(len(tokens))
        texts: list[str] = []
        last: Json = {}
        async with aclosing(self._upstream.events(f"{self._upstream.root}/completion", fields)) as batches:
            async for events in batches:
                deltas = []
                for event in events:
                    if event is not DONE:
                        if not isinstance(text := event.get("content"), str):
                            raise unreadable(event)
                        texts.append(text)
                        deltas += stream.feed(text)
                        last = event
                _read_usage(reply.usage, last)
                yield deltas
                if last.get("stop"):
                    break
        if not last.get("stop"):
            raise broke_off()
        is_cut_off = last.get("stop_type") == "limit"
        yield await run_in_threadpool(_finish, stream, "".join(texts), is_cut_off, reply)
        # A streaming client has the start of an unfinished call already, so it must hear that it was cut off.
        if is_cut_off or (stream.message.status is Status.TRUNCATED and stream.message.unfinished_call):
            reply.status = Status.TRUNCATED

    async def _props(self, job: Job) -> Json:
        """The server's properties. They are not cached, since it may be restarted with another model."""
        path = f"{self._upstream.root}/props"
        props = await self._upstream.ask(path)
        return await self._upstream.ask(path, model=job.model) if props.get("role") == "router" else props

    async def _format_of(self, job: Job, props: Json) -> TemplateFormat:
        if isinstance(self._format, TemplateFormat):
            return self._format
        try:
            return await run_in_threadpool(_template_format, props, self._format, bool(job.request.tools))
        except peg.Error as error:
            raise ApiError(502, f"the upstream's template is of no use; give --template: {error}") from None

    async def _prepare(
        self, job: Job, props: Json, chat_format: TemplateFormat
    ) -> tuple[list[int], ChatParser]:
        special_tokens = await self._special_tokens_of(job, props)
        fields, parser = await run_in_threadpool(_prepared, job, chat_format, special_tokens)
        answer = await self._upstream.ask(f"{self._upstream.root}/tokenize", fields | {"model": job.model})
        if not isinstance(tokens := answer.get("tokens"), list):
            raise unreadable(answer)
        return tokens, parser

    async def _special_tokens_of(self, job: Job, props: Json) -> peg.Vocabulary | None:
        """The model's special tokens. A message may spell any of them, and a template names only some."""
        if (path := str(props.get("model_path"))) not in self._special_tokens:
            self._special_tokens[path] = await _ask_for_special_tokens(self._upstream, job.model)
        return self._special_tokens[path]


async def _ask_for_special_tokens(upstream: Upstream, model: str) -> peg.Vocabulary | None:
    """The server has no list of them, so we pick what looks like one from the text of all its tokens."""
    try:
        models = (await upstream.ask(f"{upstream.base}/models"))["data"]
        own = next((it for it in models if it["id"] == model), models[0])
        body = {"tokens": [*range(own["meta"]["n_vocab"])], "model": model}
        text = (await upstream.ask(f"{upstream.root}/detokenize", body))["content"]
        tokens = [found.encode() for found in _LIKE_A_SPECIAL_TOKEN.findall(text)]
        return peg.Vocabulary(tokens, special=range(len(tokens)))
    except ApiError as error:
        if error.upstream_status != 404:
            raise
    except (LookupError, TypeError):
        pass  # Another server that has llama-server's API need not describe its model.
    return None


def _template_format(props: Json, paired: ChatFormat | None, has_tools: bool) -> TemplateFormat:
    """The format of the server's template. If that writes no calls, the model's id may say how they look."""
    template = (has_tools and props.get("chat_template_tool_use")) or props.get("chat_template")
    tokens: Json = {key: props.get(key) for key in ("bos_token", "eos_token")}
    derived = from_template(template, format=paired, **tokens)
    if has_tools and not derived.has_calls and (known := of_model(str(props.get("model_path")))):
        return from_template(template, format=known, **tokens)
    return derived


def _prepared(
    job: Job, chat_format: TemplateFormat, special_tokens: peg.Vocabulary | None
) -> tuple[Json, ChatParser]:
    """The body for `/tokenize`, and the parser. Media become placeholders, since tokens cannot carry them."""
    if job.request.tools and job.request.tool_choice != "none" and not chat_format.has_calls:
        raise RequestError("the model's template has no calls; to offer tools, serve it with --template")
    messages = plain_messages(job.request.messages, reads_json=False)
    messages = with_media_placed(messages, lambda role, kind: False, placeholders=True)
    prompt, parser = evolve(job.request, messages=messages).prepare(chat_format, mend=True)
    return tokenize_fields(prompt, special_tokens), parser


def _token_limit(job: Job, props: Json, prompt_length: int) -> int:
    """The client's limit, or else our default, as far as the context has room for that."""
    if job.limit is not None:
        return min(job.limit, _LARGEST_INT)
    room: int = (props.get("default_generation_settings", {}).get("n_ctx") or 0) - prompt_length
    return min(room, limits.REPLY_TOKENS) if room > 0 else limits.REPLY_TOKENS


def _completion_body(job: Job, props: Json, tokens: list[int], parser: ChatParser) -> Json:
    limit = _token_limit(job, props, len(tokens))
    own = request_fields(parser) | {"prompt": tokens, "n_predict": limit, "stream": True, "model": job.model}
    options = job.options
    if taken := options.keys() & {*own, *_RESPONSE_SHAPE_FIELDS}:
        raise RequestError(f"{min(taken)} is a field of llama-server that a client cannot set here")
    if "repetition_penalty" in options:  # This is the name that other servers have for it.
        options["repeat_penalty"] = options.pop("repetition_penalty")
    if job.request.stop:  # After a stop string we hang up, and do not get the last event's counts.
        options["timings_per_token"] = True
    return options | own


def _warm_stream(parser: ChatParser) -> ChatStream:
    """A stream that has done the slow work of its first chunk, which would stall the event loop."""
    stream = parser.stream()
    stream.feed("")
    return stream


def _read_usage(usage: Usage, event: Json) -> None:
    usage.prompt = event.get("tokens_evaluated", usage.prompt)
    usage.written = event.get("tokens_predicted", usage.written)
    match event:
        case {"timings": {"cache_n": int(cached)}}:
            usage.cached = max(cached, 0)


def _finish(stream: ChatStream, text: str, is_cut_off: bool, reply: Reply) -> list[Delta]:
    return stream.finish(is_cut_off) + reply.add_parsed(stream.message, text)
