"""JSON Schema to a normal form, and that to rules."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from peg.schema.write.emit import emit_schema

__all__ = ["emit_schema"]


def __getattr__(name: str) -> object:
    """The emitter loads on first use, since a parser needs only `peg.schema.typing.kinds`."""
    if name != "emit_schema":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from peg.schema.write.emit import emit_schema

    return emit_schema
