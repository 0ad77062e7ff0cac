"""`ApiError`, which each API writes in its own shape, and how other failures become one."""

from __future__ import annotations

import logging
import re
import traceback
from collections.abc import Mapping
from typing import Any

from attrs import define

import peg
from chat_formats.tools import Json

CONTEXT_TOO_LONG = "context_length_exceeded"
"""The code by which agents know to compact a conversation."""

_SAYS_TOO_LONG = re.compile(
    r"""(?ix) context.(length|size|window) | (prompt|input)[ ]is[ ]too[ ]long | (prompt|model|input)[ ]length
    | input[ ]token[ ]count | model[ ]token[ ]limit | `inputs`[ ](tokens|must)"""
)
_SAYS_EXCEEDED = re.compile("(?i)exceed|overflow|too long")
_KEY_REFUSED = (401, 403)
_TOO_MANY_REQUESTS = 429
_MOST_QUOTED = 2000

log = logging.getLogger("peg.serve")


@define(eq=False, auto_exc=False)
class ApiError(peg.Error):
    """A failure, with the HTTP status and headers that the client is to get."""

    status: int
    message: str
    code: str | None = None
    headers: Mapping[str, str] | None = None
    upstream_status: int | None = None
    """The status of the upstream's answer, if that is the cause."""

    def __str__(self) -> str:
        return self.message


def as_api_error(error: Exception) -> ApiError:
    """Any exception as an `ApiError`. A `peg.Error` is the request's fault, and any other is our bug."""
    if isinstance(error, ApiError):
        return error
    if isinstance(error, peg.Error):
        return ApiError(400, str(error))
    # The error's own message may quote the conversation, so it stays out of the log.
    log.error("%s\n%s", type(error).__name__, "".join(traceback.format_tb(error.__traceback__)))
    return ApiError(500, f"peg-gbnf failed with a {type(error).__name__}; its log says where")


def upstream_error(status: int, body: Any, retry_after: str | None = None) -> ApiError:
    """The client's error for one of the upstream's. It keeps the status only if the client can act on it."""
    fields = error_in(body) or (body if isinstance(body, dict) else {})
    message = str(fields.get("message") or fields.get("detail") or body)[:_MOST_QUOTED]
    code = fields.get("code") if isinstance(fields.get("code"), str) else None
    if status in _KEY_REFUSED:  # With that status, a client would think that its own key was refused.
        return ApiError(
            502, f"the upstream answered {status}; check PEG_UPSTREAM_KEY: {message}", upstream_status=status
        )
    if _is_context_overflow(status, f"{code} {fields.get('type')} {message}"):
        match fields:
            case {"n_prompt_tokens": count, "n_ctx": most}:
                message = f"{count} tokens > {most} maximum: {message}"
        # Anthropic's errors have no code, so its clients look for these words.
        return ApiError(400, f"prompt is too long: {message}", CONTEXT_TOO_LONG, upstream_status=status)
    headers = {"retry-after": retry_after} if retry_after else None
    own_status = status if 400 <= status < 500 or status == 504 else 502
    return ApiError(own_status, f"the upstream answered {status}: {message}", code, headers, status)


def _is_context_overflow(status: int, words: str) -> bool:
    """Whether an upstream's error says that the prompt does not fit the model's context."""
    if status == _TOO_MANY_REQUESTS or not _SAYS_TOO_LONG.search(words):
        return False
    # A server that fails for lack of memory may only advise a smaller context.
    return status < 500 or bool(_SAYS_EXCEEDED.search(words))


def broke_off(reason: str = "it never said that the reply had ended") -> ApiError:
    return ApiError(502, f"the upstream broke off: {reason}")


def unreadable(answer: object) -> ApiError:
    message = f"the upstream's answer cannot be read: {repr(answer)[:_MOST_QUOTED]}"
    return ApiError(502, message, upstream_status=200)


def error_in(answer: object) -> Json | None:
    """The error that an answer or an event reports, in any of the places where servers put one."""
    match answer:
        case {"choices": [{"error": error}, *_]} | {"error": error} if error:
            return error if isinstance(error, dict) else {"message": error}
        case dict({"object": "error"}):
            return answer
    return None
