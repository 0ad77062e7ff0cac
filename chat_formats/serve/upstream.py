"""`Upstream`, the one server that we contact.

It uses httpx's transport without its client, so no redirect, proxy setting or cookie can take a request
elsewhere.
"""

from __future__ import annotations

import asyncio
import json
from base64 import b64encode
from collections import deque
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import asynccontextmanager, suppress

import httpx
import orjson

import peg
from chat_formats.serve.errors import ApiError, upstream_error
from chat_formats.tools import Json

DONE: Json = {}
"""Stands among the events of a stream for its last line, `data: [DONE]`."""

_CONNECT_SECONDS = 10
_SECONDS_AFTER_DONE = 0.05
_MOST_IDLE = 64
_ONE_CONNECTION = httpx.Limits(max_connections=1, keepalive_expiry=2)
_CLOSED = (httpx.RemoteProtocolError, httpx.ReadError, httpx.WriteError)


class Upstream:
    """`timeout` is how many seconds it may stay silent."""

    def __init__(self, url: str, key: str | None, timeout: float) -> None:
        given = _checked(url)
        self._url = given.copy_with(username=None, password=None)
        self.base = given.path.rstrip("/") or "/v1"
        """The path under which it has OpenAI's API."""
        self.root = self.base.removesuffix("/v1")
        """The path under which llama-server has its own."""
        self._headers = {"content-type": "application/json", "user-agent": f"peg-gbnf/{peg.__version__}"}
        self._secret = key or given.password
        if key:
            self._headers["authorization"] = f"Bearer {key}"
        elif given.userinfo:
            login = b64encode(f"{given.username}:{given.password}".encode()).decode()
            self._headers["authorization"] = f"Basic {login}"
        self._timeout = timeout
        self._timeouts = httpx.Timeout(timeout, connect=min(timeout, _CONNECT_SECONDS)).as_dict()
        self._ssl_context = httpx.create_ssl_context()
        # The work of httpx's own pool grows with the square of its connections. So each has a pool to itself.
        self._idle = deque[tuple[asyncio.AbstractEventLoop, httpx.AsyncHTTPTransport]]()

    async def ask(self, path: str, body: Json | None = None, **query: str) -> Json:
        """The answer to a `POST` of this body, or to a `GET` without one."""
        async with self._response(path, body, query) as response:
            return await _object_in(response)

    async def events(self, path: str, body: Json) -> AsyncGenerator[list[Json]]:
        """Yields the server-sent events that have arrived. An answer that is not streamed is one event."""
        async with self._response(path, body, {}) as response:
            is_whole = "json" in response.headers.get("content-type", "")
            async for batch in (batches := _whole(response) if is_whole else _batches(response)):
                failure = next((event for event in batch if event.get("error")), None)
                if events := batch[: batch.index(failure)] if failure else batch:
                    yield events
                if failure:
                    raise self._error(_status_in(failure), json.dumps(failure))
                if batch and batch[-1] is DONE:
                    # Only a response that was read to its end leaves its connection open.
                    with suppress(TimeoutError, httpx.HTTPError):
                        async with asyncio.timeout(_SECONDS_AFTER_DONE):
                            async for _ in batches:
                                pass
                    return

    @asynccontextmanager
    async def _response(
        self, path: str, body: Json | None, query: dict[str, str]
    ) -> AsyncIterator[httpx.Response]:
        """Leaving this before the response has ended closes its connection, which cancels the request."""
        request = httpx.Request(
            "GET" if body is None else "POST",
            self._url.copy_with(path=path).copy_merge_params(query),
            headers=self._headers,
            content=None if body is None else _encoded(body),
            extensions={"timeout": self._timeouts},
        )
        try:
            transport, response = await self._send(request)
            try:
                if not response.is_success:
                    text = (await response.aread()).decode(errors="replace")
                    raise self._error(response.status_code, text, response.headers.get("retry-after"))
                yield response
            finally:
                await response.aclose()
                await self._keep(transport)
        except httpx.TimeoutException:
            raise ApiError(
                504, f"the upstream did not answer in time, which is {self._timeout:g} s"
            ) from None
        except httpx.ConnectError as error:
            raise ApiError(
                502, f"cannot reach the upstream at {self._url.netloc.decode()}: {error}"
            ) from None
        except httpx.HTTPError as error:
            raise broke_off(str(error) or type(error).__name__) from None

    async def _send(self, request: httpx.Request) -> tuple[httpx.AsyncHTTPTransport, httpx.Response]:
        if self._idle:
            loop, transport = self._idle.pop()
            if loop is asyncio.get_running_loop():
                with suppress(*_CLOSED):  # A server may close an idle connection just as it is used.
                    return transport, await transport.handle_async_request(request)
        transport = httpx.AsyncHTTPTransport(verify=self._ssl_context, limits=_ONE_CONNECTION)
        return transport, await transport.handle_async_request(request)

    async def _keep(self, transport: httpx.AsyncHTTPTransport) -> None:
        if len(self._idle) < _MOST_IDLE:
            self._idle.append((asyncio.get_running_loop(), transport))
        else:
            await transport.aclose()

    def _error(self, status: int, text: str, retry_after: str | None = None) -> ApiError:
        text = text.replace(self._secret, "[key]") if self._secret else text  # Some servers quote it.
        return upstream_error(status, json_object(text) or text, retry_after)


def broke_off(reason: str = "it never said that the reply had ended") -> ApiError:
    return ApiError(502, f"the upstream broke off: {reason}")


def unreadable(answer: object) -> ApiError:
    message = f"the upstream's answer cannot be read: {repr(answer)[:200]}"
    return ApiError(502, message, upstream_status=200)


def _checked(url: str) -> httpx.URL:
    with suppress(httpx.InvalidURL):
        if (given := httpx.URL(url)).scheme in ("http", "https") and given.host:
            return given
    raise peg.Error("the upstream must be a URL that begins with http:// or https://")


def _encoded(body: Json) -> bytes:
    """orjson is far quicker with a prompt's tokens, but refuses a huge integer and half of a surrogate pair.

    A client that cuts a text may leave such a half. Servers refuse it too, so it becomes `?`.
    """
    try:
        return orjson.dumps(body)
    except orjson.JSONEncodeError:
        return json.dumps(body, ensure_ascii=False).encode(errors="replace")


def json_object(text: str) -> Json | None:
    """The object that a text is the JSON of, if there is one."""
    with suppress(ValueError, RecursionError):
        return value if isinstance(value := json.loads(text), dict) else None
    return None


async def _object_in(response: httpx.Response) -> Json:
    if (answer := json_object(text := (await response.aread()).decode(errors="replace"))) is None:
        raise unreadable(text)
    return answer


def _status_in(event: Json) -> int:
    match event:
        case {"error": {"code": int(status)}}:
            return status
    return 500


async def _whole(response: httpx.Response) -> AsyncIterator[list[Json]]:
    yield [await _object_in(response), DONE]


async def _batches(response: httpx.Response) -> AsyncIterator[list[Json]]:
    """httpx's `aiter_lines` would also split at U+2028 and its like, which a model may write."""
    begun, data = bytearray(), ""
    async for chunk in response.aiter_bytes():
        lines, line_break, rest = chunk.rpartition(b"\n")
        batch = []
        if line_break:
            for line in (begun + lines).decode(errors="replace").split("\n"):
                if line.startswith("data:"):
                    data += line[5:].strip()  # One event may take several lines.
                    if (event := DONE if data == "[DONE]" else json_object(data)) is not None:
                        batch.append(event)
                        data = ""
                elif data and not line.strip():
                    raise unreadable(data)
            begun.clear()
        begun += rest
        yield batch
    if (last := json_object(begun.decode(errors="replace").removeprefix("data:"))) is not None:
        yield [last]
