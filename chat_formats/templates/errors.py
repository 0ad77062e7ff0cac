"""The errors of chat templates."""

import peg


class TemplateError(peg.Error):
    """A chat template cannot be loaded or rendered, or what it writes cannot be read back."""


class Refusal(TemplateError):
    """The template itself turned the conversation down, with `raise_exception`."""
