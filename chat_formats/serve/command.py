"""Runs the app on uvicorn, for `peg-gbnf serve`."""

from __future__ import annotations

import logging
import os
import socket
import sys
from collections.abc import Callable
from typing import Any

import uvicorn

import peg
from chat_formats.serve.app import create_app
from chat_formats.serve.errors import log
from chat_formats.serve.gate import is_loopback

_SWITCH_SECONDS = 0.0005
"""Python's thread switch interval. While a thread renders a prompt, each read or write waits this long."""
_BACKLOG = 2048
_SECONDS_TO_FINISH = 5


def run(upstream: str, host: str, port: int, announce: Callable[[str], None], **options: Any) -> None:
    """Serves until it is interrupted. `announce` is given the address, and `options` go to `create_app`."""
    key, upstream_key = os.environ.get("PEG_API_KEY", "").strip(), os.environ.get("PEG_UPSTREAM_KEY")
    if not key and not is_loopback(host):
        raise peg.Error(
            f"others may reach the host {host!r}, so set PEG_API_KEY to a key for clients to send"
        )
    app = create_app(upstream, key=key, upstream_key=upstream_key, **options)
    family, shown = (socket.AF_INET6, f"[{host}]") if ":" in host else (socket.AF_INET, host)
    with socket.create_server((host, port), family=family, backlog=_BACKLOG) as listener:
        # asyncio sets TCP_NODELAY only on sockets that it has made. Connections inherit it from the listener.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        announce(f"http://{shown}:{listener.getsockname()[1]}")
        logging.basicConfig(format="%(asctime)s %(message)s")
        log.setLevel(logging.INFO)
        sys.setswitchinterval(_SWITCH_SECONDS)
        config = uvicorn.Config(
            app,
            log_config=None,
            access_log=False,
            backlog=_BACKLOG,
            timeout_graceful_shutdown=_SECONDS_TO_FINISH,
        )
        uvicorn.Server(config).run([listener])
