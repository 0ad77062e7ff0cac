"""`Gate`, the middleware that checks a request's caller, turns errors into responses, and writes the log."""

from __future__ import annotations

import secrets
import time
from collections.abc import Collection
from contextlib import suppress
from ipaddress import ip_address

from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from chat_formats.serve.apis import Api, Messages, to_json
from chat_formats.serve.errors import ApiError, as_api_error, log
from peg import limits

_MOST_LOGGED = 200
_HUNG_UP = 499  # nginx logs this status for a client that left before its answer began.


def is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ip_address(host).is_loopback
    return host.lower() == "localhost"


class Gate:
    """Logs one line for each request. An endpoint may add fields to it in `request.state.logged`."""

    def __init__(self, app: ASGIApp, key: str | None, hosts: Collection[str]) -> None:
        self._app, self._key, self._hosts = app, key, hosts

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        request, start, status = Request(scope), time.perf_counter(), None
        request.state.logged = logged = {}

        async def send_and_note(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        try:
            self._check(request)
            await self._app(scope, receive, send_and_note)
        except ClientDisconnect:
            logged["end"] = "hung up"
        except Exception as error:
            await error_response(request, as_api_error(error))(scope, receive, send_and_note)
        finally:
            line = {"method": request.method, "path": scope["path"], "status": status or _HUNG_UP, **logged}
            line["seconds"] = round(time.perf_counter() - start, 3)
            shown = {key: it[:_MOST_LOGGED] if isinstance(it, str) else it for key, it in line.items() if it}
            log.info("%s", to_json(shown))

    def _check(self, request: Request) -> None:
        headers = request.headers
        # A browser adds one of these headers to a web page's requests, and the page cannot prevent that.
        if "origin" in headers or headers.get("sec-fetch-site", "none") != "none":
            raise ApiError(403, "a web page may not call this server")
        if self._key:
            if not request.scope["path"].endswith("/health") and not self._has_key(request, self._key):
                raise ApiError(401, "send PEG_API_KEY as a bearer token or as x-api-key", "invalid_api_key")
        # This stops DNS rebinding, in which a page points its own host name at this machine.
        elif not is_loopback(host := request.url.hostname or "") and host not in self._hosts:
            raise ApiError(403, "without PEG_API_KEY, this server answers only to a name of loopback")

    def _has_key(self, request: Request, key: str) -> bool:
        scheme, _, token = request.headers.get("authorization", "").partition(" ")
        given = [request.headers.get("x-api-key", ""), token.strip() if scheme.lower() == "bearer" else ""]
        return any(secrets.compare_digest(each.encode("latin-1"), key.encode()) for each in given)


async def read_body(request: Request) -> bytearray:
    """The request's body. One that is too large is refused as soon as that is known."""
    # A web page can send forms and plain text without a CORS preflight, but not JSON.
    if "json" not in request.headers.get("content-type", "json").partition(";")[0].lower():
        raise ApiError(415, "the Content-Type must be application/json")
    too_large = ApiError(413, f"the body is larger than {limits.BODY_BYTES >> 20} MiB")
    if int(request.headers.get("content-length", 0)) > limits.BODY_BYTES:
        raise too_large
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > limits.BODY_BYTES:
            raise too_large
    return body


def json_response(body: object, status: int = 200) -> Response:
    return Response(to_json(body), status, media_type="application/json")


def error_response(request: Request, error: ApiError) -> Response:
    is_anthropic = "/v1/messages" in request.scope["path"] or "anthropic-version" in request.headers
    response = json_response((Messages if is_anthropic else Api).error_body(error), error.status)
    response.headers.update(error.headers or {})
    return response
