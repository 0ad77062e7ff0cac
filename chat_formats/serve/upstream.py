"""`Upstream`, the one server that we contact.

It uses httpx's transport without its client, so no redirect, proxy setting or cookie can take a request
elsewhere.
"""

from __future__ import annotations

import asyncio
import json
from base64 import b64encode
from collections import deque
from collections.abc import AsyncGenerator, AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from itertools import takewhile

import httpx
import orjson

import peg
from chat_formats.serve.errors import ApiError, broke_off, error_in, upstream_error
from chat_formats.serve.events import DONE, batches_of, json_object, whole_answer
from chat_formats.tools import Json

_CONNECT_SECONDS = 10
_SECONDS_AFTER_DONE = 0.05
_MOST_IDLE = 64
_SHORTEST_SECRET = 8
"""A shorter key is not redacted from errors. It is a dummy such as `none`, which may be part of any word."""
_ONE_CONNECTION = httpx.Limits(max_connections=1, keepalive_expiry=2)
_CLOSED = (httpx.RemoteProtocolError, httpx.ReadError, httpx.WriteError)


class Upstream:
    """An HTTP client for one server. `timeout` is how many seconds that server may stay silent."""

    def __init__(self, url: str, key: str | None, timeout: float) -> None:
        given = _checked(url)
        self._url = given.copy_with(username=None, password=None)
        self.base = given.path.rstrip("/") or "/v1"
        """The path under which the server has OpenAI's API."""
        self.root = self.base.removesuffix("/v1")
        """The path under which llama-server has its own API."""
        self._headers = {"content-type": "application/json", "user-agent": f"peg-gbnf/{peg.__version__}"}
        key = (key or "").strip()
        if not (key.isascii() and key.isprintable()):
            raise peg.Error("the upstream's key holds a character that no header may")
        self._secret = key or given.password
        if key:
            self._headers["authorization"] = f"Bearer {key}"
        elif given.userinfo:
            login = b64encode(f"{given.username}:{given.password}".encode()).decode()
            self._headers["authorization"] = f"Basic {login}"
        self._timeout = timeout
        self._timeouts = httpx.Timeout(timeout, connect=min(timeout, _CONNECT_SECONDS)).as_dict()
        self._ssl_context = httpx.create_ssl_context()
        # httpx's pool takes time quadratic in its size, so we keep a stack of transports with one connection.
        self._idle = deque[tuple[asyncio.AbstractEventLoop, httpx.AsyncHTTPTransport]]()

    async def ask(self, path: str, body: Json | None = None, **query: str) -> Json:
        """The answer to a `POST` of this body, or to a `GET` without one."""
        async with self._response(path, body, query) as response:
            return whole_answer(await response.aread())

    async def events(self, path: str, body: Json) -> AsyncGenerator[list[Json]]:
        """Yields the server-sent events that have arrived. An answer that is not streamed is one event."""
        is_done = False
        try:
            async with self._response(path, body, {}) as response:
                is_whole = "json" in response.headers.get("content-type", "")
                batches = _as_events(response) if is_whole else batches_of(response.aiter_bytes())
                async for batch in batches:
                    if events := [*takewhile(lambda event: not error_in(event), batch)]:
                        yield events
                    if len(events) < len(batch) and (error := error_in(batch[len(events)])):
                        raise upstream_error(code if type(code := error.get("code")) is int else 500, error)
                    if is_done := bool(batch) and batch[-1] is DONE:
                        # Drain the response, or its connection could not be used again.
                        async with asyncio.timeout(_SECONDS_AFTER_DONE):
                            async for _ in batches:
                                pass
        except (TimeoutError, ApiError):
            if not is_done:
                raise

    @asynccontextmanager
    async def _response(
        self, path: str, body: Json | None, query: dict[str, str]
    ) -> AsyncIterator[httpx.Response]:
        """Yields a successful response. Leaving before its end closes the connection, which cancels it."""
        request = httpx.Request(
            "GET" if body is None else "POST",
            self._url.copy_with(path=path).copy_merge_params(query),
            headers=self._headers,
            content=None if body is None else _encoded(body),
            extensions={"timeout": self._timeouts},
        )
        with self._errors_for_client():
            transport, response = await self._send(request)
            try:
                if not response.is_success:
                    text = (await response.aread()).decode(errors="replace")
                    retry_after = response.headers.get("retry-after")
                    raise upstream_error(response.status_code, json_object(text) or text, retry_after)
                yield response
            except BaseException:
                # Never reuse it: if httpx is interrupted while it closes a response, the slot stays taken.
                await transport.aclose()
                raise
            if len(self._idle) < _MOST_IDLE:
                self._idle.append((asyncio.get_running_loop(), transport))
            else:
                await transport.aclose()

    @contextmanager
    def _errors_for_client(self) -> Iterator[None]:
        try:
            yield
        except httpx.TimeoutException:
            raise ApiError(
                504, f"the upstream did not answer in time; --timeout is {self._timeout:g}"
            ) from None
        except httpx.ConnectError as error:
            address = self._url.netloc.decode()
            raise ApiError(502, f"cannot reach the upstream at {address}: {error}") from None
        except httpx.HTTPError as error:
            raise broke_off(str(error) or type(error).__name__) from None
        except ApiError as error:
            if len(self._secret) >= _SHORTEST_SECRET:  # Some servers quote a key that they refuse.
                error.message = error.message.replace(self._secret, "[key]")
            raise

    async def _send(self, request: httpx.Request) -> tuple[httpx.AsyncHTTPTransport, httpx.Response]:
        if self._idle:
            loop, transport = self._idle.pop()
            if loop is asyncio.get_running_loop():
                with suppress(*_CLOSED):  # A server may close an idle connection just as it is used.
                    return transport, await transport.handle_async_request(request)
        transport = httpx.AsyncHTTPTransport(verify=self._ssl_context, limits=_ONE_CONNECTION)
        return transport, await transport.handle_async_request(request)


def _checked(url: str) -> httpx.URL:
    with suppress(httpx.InvalidURL):
        if (given := httpx.URL(url)).scheme in ("http", "https") and given.host:
            return given
    raise peg.Error("the upstream must be a URL that begins with http:// or https://")


def _encoded(body: Json) -> bytes:
    """The body as JSON. orjson is far faster for a prompt's tokens, but refuses some values.

    Those are huge integers, and lone surrogates, which a client leaves when it cuts a text inside a pair.
    Servers refuse the latter too, so each becomes `?`.
    """
    try:
        return orjson.dumps(body)
    except orjson.JSONEncodeError:
        return json.dumps(body, ensure_ascii=False).encode(errors="replace")


async def _as_events(response: httpx.Response) -> AsyncIterator[list[Json]]:
    yield [whole_answer(await response.aread()), DONE]
