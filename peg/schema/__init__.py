"""JSON Schema, for parsers and for grammars.

- `typing` tells a parser which types an argument may have. It is all that parsing loads.
- `normal` brings a schema into a normal form, in which references and combinations are resolved.
- `write` writes that normal form as GBNF rules. `emit_schema` is the way in.

The modules beside these packages are shared: `document` resolves references, `type_names` reads types such as
`list[int]`, and `budget` limits the work for a grammar.
"""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from peg.schema.write.emit import emit_schema

__all__ = ["emit_schema"]


def __getattr__(name: str) -> object:
    """Imports the writer on first use, so that a program which only parses never loads it."""
    if name != "emit_schema":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from peg.schema.write.emit import emit_schema

    return emit_schema
