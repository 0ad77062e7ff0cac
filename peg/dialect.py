"""Describes how a model spells values, such as JSON's or Python's way, for parsers and grammars."""

from typing import Literal

from attrs import frozen


@frozen
class Quote:
    """One way to write a string.

    With `escapes="json"` the body is a JSON string's. With `"python"` it has Python's escapes, and
    may hold raw newlines and tabs, since templates seldom escape them. With `"none"` it is raw text
    that never holds `close`.
    """

    open: str
    close: str
    escapes: Literal["json", "python", "none"] = "json"


@frozen
class Arguments:
    """How the outermost object is written, where it is a list of arguments without braces.

    An argument is `before_key`, the bare key, `before_value`, the value and `after_value`, and `separator`
    stands between two. So `city="Oslo", days=3` has `before_value="="` and `separator=", "`. A key never
    holds a line break or one of `not_in_key`.

    With `raw`, a string has no quotes or escapes, and never holds `after_value` less the whitespace around
    it. `before_string`, if given, then replaces `before_value` for strings, so that none can be taken for a
    value of another type. With `quoted`, values that are not strings may also stand between the dialect's
    first quotes. With `item`, objects and arrays inside raw arguments are written as such lists too, and
    `item` is the key under which each item of an array stands.
    """

    before_key: str = ""
    before_value: str = "="
    after_value: str = ""
    separator: str = ""
    not_in_key: str = ""
    raw: bool = False
    before_string: str | None = None
    quoted: bool = False
    item: str | None = None


@frozen
class RawValue:
    """One way to write a value of these JSON types after its key, with no quotes around a string.

    `KEY` in `after` stands for the key. A string begins with no character of `not_first`, and holds none
    of the texts in `never`, however they are spaced. `until` may name a rule that matches where the parser
    ends a string. A string may then hold `after` anywhere else.
    """

    kinds: tuple[str, ...]
    before: str
    after: str
    not_first: str = ""
    never: tuple[str, ...] = ()
    until: str = ""


@frozen
class Dialect:
    """The spellings that a grammar allows. The defaults are JSON's.

    With `bare_keys`, a key has no quotes, no whitespace at either end, and none of `NOT_IN_BARE_KEY`. Without
    `spaces`, no whitespace stands between the parts of a value. `sorted_keys` matters only where keys have a
    fixed order, which is never in a call: they then come sorted, ignoring case, and not in the schema's
    order.
    """

    quotes: tuple[Quote, ...] = (Quote('"', '"'),)
    true: tuple[str, ...] = ("true",)
    false: tuple[str, ...] = ("false",)
    null: tuple[str, ...] = ("null",)
    bare_keys: bool = False
    sorted_keys: bool = False
    spaces: bool = True
    arguments: Arguments | None = None


KEY = "{key}"
"""In a text that closes a value, such as `</{key}>`, this stands for the value's key."""
KINDS = ("string", "null", "boolean", "integer", "number", "array", "object")
"""The types of JSON Schema."""
NOT_IN_BARE_KEY = ":,{}[]<\"'\r\n"

JSON = Dialect()
"""JSON's own spellings."""
PYTHON = Dialect(
    quotes=(Quote("'", "'", "python"), Quote('"', '"', "json")),
    true=("True", "true"),
    false=("False", "false"),
    null=("None", "null"),
)
"""Python's literals beside JSON's, since templates mix the two within one value."""
