"""`Job`, which is what a client asks of an engine.

Each field of a request goes one of three ways. The API's `read_request` reads it or refuses it, or it is a
mere hint and is dropped, or else it is passed on to the upstream.
"""

from __future__ import annotations

from collections.abc import AsyncGenerator
from typing import Protocol

from attrs import frozen

from chat_formats import Delta
from chat_formats.adapters.protocol import PROMPT_ENDINGS, REFUSED, ChatRequest
from chat_formats.serve.reply import Reply
from chat_formats.tools import Json

SWITCHES = (
    *("chat_template_kwargs", "documents", "enable_thinking", "reasoning", "reasoning_effort", "thinking"),
    *PROMPT_ENDINGS,
)
"""The fields that are meant for the chat template."""

_READ = """
    function_call functions input instructions max_completion_tokens max_output_tokens max_tokens mcp_servers
    messages modalities model n output_config output_format parallel_tool_calls response_format resumption
    stop stop_sequences stream stream_options system text thread tool_choice tools web_search_options
"""
_HINTS = """
    access_programs anthropic_beta anthropic_version betas billing_policy cache_control client_metadata
    container context_management diagnostics fallbacks include inference_geo max_tool_calls metadata
    prediction prompt_cache_key prompt_cache_options prompt_cache_retention safety_identifier service_tier
    speed storage_routing store truncation user verbosity
"""
_NOT_PASSED_ON = frozenset({*_READ.split(), *_HINTS.split(), *SWITCHES, *REFUSED})


@frozen
class Job:
    """A request, both as it was read and as the client sent it."""

    request: ChatRequest
    body: Json
    is_chat_completion: bool

    @property
    def model(self) -> str:
        return str(self.body.get("model") or "")

    @property
    def limit(self) -> int | None:
        """The client's `max_tokens`, or `None` for no limit, which llama-server's clients write as -1."""
        limit = self.request.max_tokens
        return None if limit is None or limit < 0 else limit

    @property
    def options(self) -> Json:
        """The fields that are passed on to the upstream unchanged, such as `temperature`."""
        return {key: it for key, it in self.body.items() if key not in _NOT_PASSED_ON and it is not None}


class Engine(Protocol):
    """Gets replies from the upstream, through one of its APIs."""

    def generate(self, job: Job, reply: Reply) -> AsyncGenerator[list[Delta]]:
        """Yields deltas as they come, and records usage and status in `reply`. Closing it cancels."""

    async def count_tokens(self, job: Job) -> int:
        """The number of tokens in the job's prompt."""
