"""The ASGI app: its routes, and its choice of an engine."""

from __future__ import annotations

from collections.abc import Callable, Collection
from functools import partial
from typing import Any

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

import peg
from chat_formats import ChatFormat, get
from chat_formats.serve.apis import Api, ChatCompletions, Messages, Responses
from chat_formats.serve.chat import Chat
from chat_formats.serve.errors import ApiError, log, unreadable
from chat_formats.serve.exchange import Exchange, read_job
from chat_formats.serve.gate import Gate, error_response, json_response
from chat_formats.serve.job import Engine
from chat_formats.serve.llama_server import LlamaServer, is_llama_server
from chat_formats.serve.upstream import Upstream
from chat_formats.tools import Json

_ENGINES: dict[str, Callable[[Upstream, ChatFormat | None], Engine]] = {
    "llama-server": LlamaServer,
    "chat": Chat,
}


def create_app(
    upstream: str,
    *,
    engine: str | None = None,
    format: ChatFormat | str | None = None,
    key: str | None = None,
    upstream_key: str | None = None,
    timeout: float = 600,
    hosts: Collection[str] = (),
) -> Starlette:
    """An ASGI app that serves the three chat APIs in front of the server at the URL `upstream`.

    `engine` is `"llama-server"` or `"chat"`; without it, the upstream is asked. `format` is a name, a format,
    or one from `from_template`. Clients must send `key`. Without one, they must call the app by a name of
    loopback or one of `hosts`. `timeout` is how many seconds the upstream may stay silent.
    """
    if engine not in (None, *_ENGINES):
        raise peg.Error(f"engine must be {' or '.join(_ENGINES)}, not {engine!r}")
    chat_format = get(format) if isinstance(format, str) else format
    endpoints = _Endpoints(Upstream(upstream, upstream_key, timeout), engine, chat_format)
    routes = [
        Route("/v1/chat/completions", partial(endpoints.reply, ChatCompletions), methods=["POST"]),
        Route("/v1/responses", partial(endpoints.reply, Responses), methods=["POST"]),
        Route("/v1/messages", partial(endpoints.reply, Messages), methods=["POST"]),
        Route("/v1/messages/count_tokens", endpoints.count_tokens, methods=["POST"]),
        Route("/v1/models", endpoints.models),
        Route("/health", endpoints.health),
    ]
    paths = ", ".join(route.path for route in routes)

    async def no_route(request: Request, error: Any) -> Response:
        message = f"{error.detail}; the paths are {paths}"
        return error_response(request, ApiError(error.status_code, message, headers=error.headers))

    gate = Middleware(Gate, key=key, hosts=hosts)
    return Starlette(routes=routes, middleware=[gate], exception_handlers={HTTPException: no_route})


class _Endpoints:
    def __init__(self, upstream: Upstream, engine: str | None, chat_format: ChatFormat | None) -> None:
        self._upstream, self._format = upstream, chat_format
        self._chosen: Engine | None = _ENGINES[engine](upstream, chat_format) if engine else None

    async def reply(self, api: type[Api], request: Request) -> Exchange:
        job = await read_job(request, api)
        return Exchange(job, api(job), self._engine)

    async def count_tokens(self, request: Request) -> Response:
        job = await read_job(request, Messages)
        return json_response({"input_tokens": await (await self._engine()).count_tokens(job)})

    async def models(self, request: Request) -> Response:
        """The upstream's models, with the fields that OpenAI's clients and Anthropic's both expect."""
        answer = await self._upstream.ask(f"{self._upstream.base}/models")
        try:
            models = [*map(_model, answer["data"] or ())]
        except (KeyError, TypeError):
            raise unreadable(answer) from None
        first, last = (models[0]["id"], models[-1]["id"]) if models else (None, None)
        page = {"has_more": False, "first_id": first, "last_id": last}
        return json_response({"object": "list", "data": models, **page})

    async def health(self, request: Request) -> Response:
        return json_response({"status": "ok"})

    async def _engine(self) -> Engine:
        """The engine is chosen at the first request, so that the upstream may start later than we do."""
        if not self._chosen:
            name = "llama-server" if await is_llama_server(self._upstream) else "chat"
            if not self._chosen:  # Another request may have been quicker.
                self._chosen = _ENGINES[name](self._upstream, self._format)
                log.info("The engine is %s.", name)
        return self._chosen


def _model(given: Json) -> Json:
    for_anthropic = {"type": "model", "display_name": given["id"], "created_at": "1970-01-01T00:00:00Z"}
    return {"object": "model", "created": 0, "owned_by": "upstream", **for_anthropic, **given}
