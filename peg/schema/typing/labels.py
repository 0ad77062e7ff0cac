"""The facts about a tool or a parameter that a definition can test while it parses.

One compiled definition serves every list of tools, so it cannot name a tool or a type. Instead a `Key` node
looks its text up in the request's tool schemas, and a `Has` node tests whether what was found has a label.
For example, in `<parameter=days>3</parameter>` the key `days` is looked up, and `3` is read as a number only
if that parameter has `SchemaLabel.INTEGER` or `SchemaLabel.NUMBER`.
"""

from enum import StrEnum


class SchemaLabel(StrEnum):
    """A fact that a `Has` node can test. The values are in saved documents, so they must not change."""

    # Labels of a tool.
    OFFERED = "offered"
    """The request allows a call to this tool. The tool's parameters have this label too."""
    MENDABLE = "mendable"
    """A mending parser may repair the syntax of this tool's arguments, or of this parameter's value.

    An offered tool has it, and so does a tool whose name comes only after its arguments. A parameter of an
    offered tool has it unless it may be a string, since any text is then a valid value as it stands.
    """
    MAY_BE_EMPTY = "may-be-empty"
    """The tool may be called without arguments. Only a grammar can test this label."""

    # Labels of a parameter's key.
    DECLARED = "declared"
    """The schema declares the key, in `properties` or in `required`."""
    NEW = "new"
    """The key is declared, and has not come earlier in this call. Only a mending parser tracks that."""

    # Labels of a parameter's value. Members and items inside a value have them too.
    STRING = "string"
    """The value may be a string. Each of the next eight labels says the same of another type or constant."""
    INTEGER = "integer"
    NUMBER = "number"
    BOOLEAN = "boolean"
    TRUE = "true"
    FALSE = "false"
    NULL = "null"
    ARRAY = "array"
    OBJECT = "object"
    TUPLE = "tuple"
    """The value may be an array and cannot be a string, so `(1, 2)` can only be a Python tuple."""
    ENUM = "enum"
    """The value may be a string or one of the numbers in an enum. Any other number is read as a string."""
    TYPED = "typed"
    """The value may be something other than a string."""
    ANYTHING = "anything"
    """The schema allows any value."""
    IN_UNION = "in-union"
    """The value may be a string or of another type, and the other arguments may decide which."""

    # Labels of a text that is looked up inside a parameter.
    LISTED = "listed"
    """The text is one of the values in the parameter's enum."""
    SAME_KEY = "same-key"
    """The text repeats the parameter's key, as a closing tag does. For an undeclared key, any text does."""
