import json
import logging
import threading
import time
from contextlib import ExitStack

import pytest

from chat_formats.serve import create_app
from tests.support.upstream import Upstream, running


@pytest.fixture(scope="package")
def _upstream():
    with Upstream() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def upstream(_upstream):
    _upstream.reset()
    return _upstream


@pytest.fixture(scope="package")
def urls(_upstream):
    """The address of an app for each engine."""
    with (
        running(create_app(_upstream.url, engine="chat")) as chat,
        running(create_app(_upstream.url, engine="llama-server")) as llama,
    ):
        yield {"chat": chat, "llama-server": llama}


@pytest.fixture
def serve(upstream):
    """Starts an app that has these options, and gives its address."""
    with ExitStack() as stack:
        yield lambda url=upstream.url, **options: stack.enter_context(running(create_app(url, **options)))


@pytest.fixture
def logged(caplog):
    """Gives the first line of the log that has these fields. It is written just after the response."""
    caplog.set_level(logging.INFO, "peg.serve")

    def line_with(**fields):
        for _ in range(1000):
            lines = (json.loads(text) for text in caplog.messages if text.startswith("{"))
            if line := next((it for it in lines if fields.items() <= it.items()), None):
                return line
            time.sleep(0.005)
        raise AssertionError(caplog.text)

    return line_with
