"""What the library raises."""


class Error(Exception):
    """Base of all that the library raises."""


class DefinitionError(Error):
    """A parser's definition cannot work, whatever the input."""


class DocumentError(Error):
    """A serialized parser is damaged, or of a version that this release does not know."""


class GrammarError(Error):
    """GBNF text is wrong, or a grammar cannot be used as asked."""


class SchemaError(Error):
    """A JSON Schema is wrong, or no value satisfies it."""


class LimitError(Error):
    """Something is larger or deeper than `peg.limits` allows."""


def missing_extra(extra: str, purpose: str) -> Error:
    """The error to raise from the `ImportError` of an optional dependency."""
    return Error(f"{purpose} needs the '{extra}' extra: install peg-gbnf[{extra}]")
