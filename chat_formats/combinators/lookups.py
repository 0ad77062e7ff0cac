"""Parsers that consult the request's tools while a reply is read.

One definition serves every list of tools, so it holds no tool's name or schema. Instead it moves a cursor
over the tool schemas. `look_up` moves the cursor to the tool or parameter that a text names, `has_label`
tests what is there, and `inside` makes further look-ups descend one level. This reads `forecast(days=3)`
only if the tool `forecast` has an integer parameter `days`:

    argument = look_up(p, key) + "=" + has_label(p, SchemaLabel.INTEGER) + digits
    look_up(p, name) + "(" + inside(p, argument) + ")"
"""

from chat_formats.combinators.analysis import has_node
from chat_formats.combinators.primitives import all_but, any_quote
from peg import Builder, Parser, limits
from peg.builder import Part
from peg.definition import nodes as n
from peg.schema.typing.labels import SchemaLabel


def look_up(p: Builder, name: Parser) -> Parser:
    """Matches `name`, and moves the cursor to the tool or parameter that its text names."""
    return p.add(n.Key(name.index))


def inside(p: Builder, part: Parser) -> Parser:
    """Matches `part`, whose look-ups are among the keys of what the cursor is on. Then it is there again."""
    return p.add(n.Scope(part.index))


def has_label(p: Builder, label: SchemaLabel) -> Parser:
    """Consumes nothing, and matches if the tool or parameter under the cursor has the label."""
    return p.add(n.Has(label.value))


def look_up_string_body(p: Builder) -> Parser:
    """Looks up the name of a tool or parameter that stands between quotes. It does not match the quotes."""
    return look_up(p, all_but(p, "\"'\\\n", 1, limits.NAME_LENGTH))


def declared_in_quotes(p: Builder) -> Parser:
    """A key in quotes, such as `"city"`, if the tool declares it."""
    return any_quote(p) + look_up_string_body(p) + any_quote(p) + has_label(p, SchemaLabel.DECLARED)


def declared_json_key(p: Builder) -> Parser:
    """A key with its colon, such as `"city":`, if the tool under the cursor declares it."""
    return inside(p, declared_in_quotes(p)) + p.pad() + ":"


def until_checked(p: Builder, end: Parser) -> Parser:
    """Like `p.until(end)`, for an `end` that may test labels.

    The search in `until` takes every label test to succeed, so it only finds candidates. Each is checked
    here, and the text goes on past those that fail.
    """
    text = p.until(end)
    return text + p.zero_or_more(p.negate(end) + p.any() + text) if has_node(end, n.Has) else text


def undecided_value(p: Builder, typed: Parser, before: Part, text: Parser, after: Part) -> Parser:
    """A value in a union, which reads both as `typed` and as raw `text` between `before` and `after`.

    Such a value, like `3`, may be a number or a string. The other arguments later decide which.
    """
    return (
        has_label(p, SchemaLabel.IN_UNION) + p.peek(typed) + before + p.tag("tool_arg_either", text) + after
    )
