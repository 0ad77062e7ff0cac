"""The server behind `peg-gbnf serve`, which needs the `serve` extra."""

# A request goes through these modules, in order:
#
# 1. `gate` checks the caller, and `app` routes the request to an `exchange`, which drives the other steps.
# 2. `job` holds the request as its API's adapter has read it.
# 3. An engine, `llama_server` or `chat`, sends it to the `upstream` and yields the deltas of the answer.
# 4. `reply` adds the deltas up, and applies the client's stop strings.
# 5. `apis` writes them in the shape of the client's API.
#
# The `chat` engine builds its request in `chat_request`. It reads the answer in `chat_reader`, which leaves
# the upstream's own calls to `chat_calls`, and what the upstream failed to parse to `leaks`.

from peg.errors import missing_extra

try:
    from chat_formats.serve.app import create_app
except ImportError as error:
    raise missing_extra("serve", "serving") from error

__all__ = ["create_app"]
