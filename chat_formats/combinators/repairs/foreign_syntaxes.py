"""The common ways to write a call, as data. A model that was trained on several may slip into any of them.

`foreign_calls` makes parsers of these tables, to rescue such a call. `reading/leftovers.py` uses their keys
and words to note text that looks like a call and was not run. Python's `name(key=value)` needs no table.
"""

from typing import NamedTuple


class ArgumentTags(NamedTuple):
    """The markers of arguments that have a tag each."""

    before_key: str
    before_value: tuple[str, ...]
    """Whitespace may stand between these."""
    after_value: str
    end: str


class Element(NamedTuple):
    """A call in an element that holds the name, as in `<function=NAME>` or `<invoke name="NAME">`."""

    tag: str
    before_name: str
    after_name: str
    arguments: ArgumentTags

    @property
    def opener(self) -> str:
        return f"<{self.tag}{self.before_name}"


class JsonAfterName(NamedTuple):
    """The optional markers between a bare name and a JSON object of arguments."""

    before_id: str
    before_arguments: str


ELEMENTS = (
    # Qwen3-Coder
    Element("function", "=", ">", ArgumentTags("<parameter=", (">",), "</parameter>", "</function>")),
    # MiniMax M2 and others
    Element(
        "invoke", ' name="', '">', ArgumentTags('<parameter name="', ('">',), "</parameter>", "</invoke>")
    ),
)

AFTER_BARE_NAME = (
    # Mistral
    JsonAfterName("[CALL_ID]", "[ARGS]"),
    # GLM
    ArgumentTags("<arg_key>", ("</arg_key>", "<arg_value>"), "</arg_value>", "</tool_call>"),
)
"""The arguments of calls that begin with the name. Prose can too, so these count only after a tag."""

OTHER_NAME_KEYS = ("tool", "tool_name", "function", "function_name", "action", "recipient_name")
NAME_KEYS = ("name", *OTHER_NAME_KEYS)
OTHER_ARGUMENTS_KEYS = (
    "args", "params", "input", "inputs", "kwargs", "tool_input", "action_input", "argument",
)  # fmt: skip
ARGUMENTS_KEYS = ("arguments", "parameters", *OTHER_ARGUMENTS_KEYS)
EXTRA_KEYS = ("id", "type")
JSON_CALL_KEYS = (*NAME_KEYS, *ARGUMENTS_KEYS, *EXTRA_KEYS)
"""All the keys that a JSON call without markers may have."""

CALL_WORDS = ("tool", "function", "call")
"""A tag with one of these in its name, such as `<tools>`, is taken to hold calls."""
RESULT_WORDS = ("result", "response", "output")
"""A tag with one of these in its name, such as `<tool_response>`, holds what a tool returned instead."""
