"""The one path from a request of any API to its response, whole or streamed."""

from __future__ import annotations

import asyncio
import json
from collections.abc import Awaitable, Callable
from contextlib import aclosing

from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect, Request
from starlette.types import Receive, Scope, Send

from chat_formats import Delta, RequestError
from chat_formats.serve.apis import Api, ChatCompletions
from chat_formats.serve.errors import as_api_error
from chat_formats.serve.gate import json_response, read_body
from chat_formats.serve.job import Engine, Job
from chat_formats.serve.reply import Reply
from chat_formats.toolbox import check_finite

KEEP_ALIVE_SECONDS = 15.0

_STREAM_HEADERS = [
    (b"content-type", b"text/event-stream; charset=utf-8"),
    (b"cache-control", b"no-cache"),
    (b"x-accel-buffering", b"no"),
]


async def read_job(request: Request, api: type[Api]) -> Job:
    job = await run_in_threadpool(_job, await read_body(request), api)
    request.state.logged["model"] = job.model
    return job


def _job(data: bytearray, api: type[Api]) -> Job:
    try:
        body = json.loads(data)
    except (ValueError, RecursionError) as error:
        raise RequestError(f"the body is not JSON: {error}") from None
    # A client sends its whole history each time, so refusing one part would fail all its later requests.
    request = api.read_request(body, skip_hosted=True, placeholders=True)
    for key, kind, name in (("model", str, "a string"), ("stream", bool, "true or false")):
        if not isinstance(body.get(key), kind | None):
            raise RequestError(f"{key} must be {name}")
    job = Job(request, body, is_chat_completion=api is ChatCompletions)
    check_finite(job.options, "the request", is_constant=True)
    return job


class Exchange:
    """The ASGI response to one job.

    It sends nothing until the upstream answers or a keep-alive is due, so that an early error can still set
    the HTTP status.
    """

    def __init__(self, job: Job, api: Api, get_engine: Callable[[], Awaitable[Engine]]) -> None:
        self._job, self._api, self._get_engine = job, api, get_engine
        self._reply = Reply(job.request.stop, job.limit)
        self._is_streamed = bool(job.body.get("stream"))
        self._has_begun = False

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        self._send, reply, logged = send, self._reply, scope["state"]["logged"]
        try:
            await self._generate_until_hang_up(receive)
            logged["end"] = reply.status
            if self._is_streamed:
                await self._write(self._api.end(reply), is_last=True)
            else:
                await json_response(self._api.whole(reply))(scope, receive, send)
        except ClientDisconnect:
            raise
        except Exception as cause:
            error = as_api_error(cause)
            if not (self._has_begun or (self._is_streamed and error.code in self._api.codes_in_stream)):
                raise error from None
            logged["end"] = f"error {error.status}"
            await self._begin()
            await self._write(self._api.fail(error), is_last=True)
        finally:
            logged |= {"format": reply.format_name, "in": reply.usage.prompt, "out": reply.usage.written}
            logged["notes"] = sorted({*reply.notes})

    async def _generate_until_hang_up(self, receive: Receive) -> None:
        """Generates the reply and sends keep-alives, until the reply ends or the client hangs up.

        The request's body has been read already, so `receive` returns only on a disconnect.
        """
        tasks = work, hang_up = asyncio.create_task(self._generate()), asyncio.ensure_future(receive())
        try:
            while True:
                await asyncio.wait(tasks, timeout=KEEP_ALIVE_SECONDS, return_when=asyncio.FIRST_COMPLETED)
                if work.done():
                    return work.result()
                if hang_up.done():
                    raise ClientDisconnect
                if self._is_streamed:
                    await self._begin()
                    await self._write(self._api.keep_alive())
        finally:
            work.cancel()
            hang_up.cancel()

    async def _generate(self) -> None:
        engine, reply = await self._get_engine(), self._reply
        async with aclosing(engine.generate(self._job, reply)) as batches:
            async for deltas in batches:
                await self._pass_on(reply.add(deltas))
                if reply.stop_string:
                    break
        await self._pass_on(reply.end(self._is_streamed))

    async def _pass_on(self, deltas: list[Delta]) -> None:
        if self._is_streamed:
            await self._begin()
            if deltas:
                await self._write(self._api.add(deltas))

    async def _begin(self) -> None:
        if not self._has_begun:
            self._has_begun = True
            await self._send({"type": "http.response.start", "status": 200, "headers": _STREAM_HEADERS})
            await self._write(self._api.begin(self._reply))

    async def _write(self, text: str, is_last: bool = False) -> None:
        try:
            await self._send({"type": "http.response.body", "body": text.encode(), "more_body": not is_last})
        except OSError:  # This is how some ASGI servers say that the client has gone.
            raise ClientDisconnect from None
