"""The engine for any OpenAI-compatible server, which writes the prompt itself. We only mend its replies."""

from __future__ import annotations

from collections.abc import AsyncGenerator
from contextlib import aclosing
from functools import lru_cache

from starlette.concurrency import run_in_threadpool

from chat_formats import ChatFormat, Delta
from chat_formats.registry import of_model
from chat_formats.serve.apis import to_json
from chat_formats.serve.chat_calls import checking_parser
from chat_formats.serve.chat_reader import ChatReader
from chat_formats.serve.chat_request import EXTRAS, MEDIA, chat_body
from chat_formats.serve.errors import CONTEXT_TOO_LONG, ApiError, log
from chat_formats.serve.job import Job
from chat_formats.serve.reply import Reply
from chat_formats.serve.upstream import Upstream
from chat_formats.tools import Json

_BYTES_PER_TOKEN = 4
_TOKENS_PER_MEDIA_PART = 1000
_REFUSALS = (400, 404, 422, 500)
"""The HTTP statuses with which servers refuse a field of a request."""


class Chat:
    """The `chat` engine. If it is given no format, it picks one by the id of each request's model."""

    def __init__(self, upstream: Upstream, chat_format: ChatFormat | None) -> None:
        self._upstream, self._format = upstream, chat_format
        self._warn_once = lru_cache(maxsize=1024)(_warn_of_unknown_model)

    async def count_tokens(self, job: Job) -> int:
        """An estimate, since this API cannot count without running the model."""
        _, count = await run_in_threadpool(_checked_body, job)
        return count

    async def generate(self, job: Job, reply: Reply) -> AsyncGenerator[list[Delta]]:
        reader = ChatReader(job, reply, self._format_of)
        try:
            async with aclosing(self._events(job, reply)) as batches:
                async for events in batches:
                    if reader.has_begun:
                        yield reader.read(events)
                    else:  # The first text makes the reader build its parser, which may be slow.
                        yield await run_in_threadpool(reader.read, events)
                    if reader.is_over_limit:
                        break
        except ApiError as error:
            # A connection that breaks after the finish reason loses only the usage, which is no failure.
            if error.upstream_status or not reader.finish_reason:
                raise
        yield await run_in_threadpool(reader.finish)

    async def _events(self, job: Job, reply: Reply) -> AsyncGenerator[list[Json]]:
        """Yields the upstream's events. If it refuses one of the `EXTRAS`, it is asked again without."""
        path = f"{self._upstream.base}/chat/completions"
        without: set[str] = set()
        body, reply.usage.prompt = await run_in_threadpool(_checked_body, job)
        while True:
            has_answered = False
            try:
                async with aclosing(self._upstream.events(path, body)) as batches:
                    async for events in batches:
                        has_answered = True
                        yield events
                return
            except ApiError as error:
                if has_answered or error.upstream_status not in _REFUSALS:
                    raise
                refused = await run_in_threadpool(_refused, job, without, body, error)
                if not refused:
                    raise
                without |= refused
                reply.notes += (f"without-{name}" for name in refused)
                body = await run_in_threadpool(chat_body, job, without)

    def _format_of(self, *models: str) -> ChatFormat | None:
        """The format for the first id that has one. The client's comes first, and then the upstream's."""
        if not (chat_format := self._format or next(filter(None, map(of_model, models)), None)):
            self._warn_once(models[0][:200])
        return chat_format


def _warn_of_unknown_model(model: str) -> None:
    log.warning(
        "No format is known for the model %s, so its replies pass unread; see --format.", to_json(model)
    )


def _refused(job: Job, without: set[str], body: Json, error: ApiError) -> set[str]:
    """The keys of `EXTRAS` that the error complains of, and whose removal would change the body."""
    named = {name for name, words in EXTRAS.items() if words.search(error.message)}
    # Keep the limit if only its name was refused. Keep a client's own too, unless the context ends sooner.
    if "max_tokens" in named or (job.limit is not None and error.code != CONTEXT_TOO_LONG):
        named.discard("limit")
    return {name for name in named if chat_body(job, without | {name}) != body}


def _checked_body(job: Job) -> tuple[Json, int]:
    """The body, and an estimate of its tokens. Bad tools are refused here, before the model runs."""
    checking_parser(job.request)
    body = chat_body(job)
    return body, _estimated_tokens([body["messages"], body.get("tools")])


def _estimated_tokens(value: object) -> int:
    match value:
        case {"type": kind} if kind in MEDIA:
            return _TOKENS_PER_MEDIA_PART
        case dict():
            return len(value) + _estimated_tokens([*value.values()])
        case list():
            return sum(map(_estimated_tokens, value))
    return len(str(value).encode(errors="replace")) // _BYTES_PER_TOKEN + 1
