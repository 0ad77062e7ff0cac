"""Every limit of size, nesting and work. Each is set well above real use."""

NESTING = 200
"""Levels inside one rule of a definition or of a GBNF text, in a pattern, and in a schema."""

NODES = 1_000_000
"""Nodes in one arena."""

DELIMITER_NESTING = 50
DELIMITER_NODES = 5_000
"""Levels and nodes of a parser that is the delimiter of an `until`, with its rules written out."""

DOCUMENT_BYTES = 32 * 2**20
"""Size of a serialized parser."""

GRAMMAR_CHARACTERS = 16 * 2**20
"""Size of a GBNF text, read or written."""

REPEAT_COUNT = 10_000_000
"""A count in a repetition of a definition or of a GBNF text."""

AUTOMATON_STATES = 10_000
"""States of one character automaton."""

PARSE_WORK = 300_000
PARSE_WORK_PER_CHARACTER = 50
"""Work that a parse may do: the first figure, plus the second for each character that it has reached.

Entering a rule, a counted repeat, a retry and each character that is read again cost one each.
"""

NAME_LENGTH = 256
"""Characters in the name or id of a call, and in the key of a tag argument."""

HEADER_SPACE = 64
"""Whitespace characters in a row inside a call's header, or before the tag that follows a value."""

MASK_CACHE_BYTES = 64 * 2**20
"""Memory that the memoized masks of one grammar and vocabulary may hold."""
