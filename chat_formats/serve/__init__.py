"""The server behind `peg-gbnf serve`, which needs the `serve` extra.

A request passes the `gate`, and `app` gives it to an `exchange`. There, one of the `apis` reads it into a
`job`, an engine asks the `upstream` and yields deltas, the `reply` keeps those that the client is to have,
and the API writes them. The engines are `llama_server` and `chat`. The second has its request from
`chat_request`, and reads the answer with `chat_reader`, `chat_calls` and `leaks`.
"""

from peg.errors import missing_extra

try:
    from chat_formats.serve.app import create_app
except ImportError as error:
    raise missing_extra("serve", "serving") from error

__all__ = ["create_app"]
