"""The error for a bad request. `peg` and `chat_formats.templates` have the others."""

import peg


class RequestError(peg.Error):
    """The tools, the prompt or another part of a request cannot work with this format."""
