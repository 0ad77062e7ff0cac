"""What this package raises besides the errors of `peg`."""

import peg


class RequestError(peg.Error):
    """The tools, the prompt or another part of a request cannot work with this format."""
