"""Every limit of size, nesting and work. Each is set well above real use."""

NESTING = 200
"""Levels inside one rule of a definition or of a GBNF text, in a pattern, and in a schema."""

NODES = 1_000_000
"""Nodes in one arena."""

DOCUMENT_BYTES = 32 * 2**20
"""Size of a serialized parser."""

GRAMMAR_CHARACTERS = 16 * 2**20
"""Size of a GBNF text, read or written."""

REPEAT_COUNT = 10_000_000
"""A count in a repetition of a definition or of a GBNF text."""

AUTOMATON_STATES = 10_000
"""States of one character automaton."""

BACKTRACK_BASE = 200_000
BACKTRACK_PER_CHARACTER = 16
"""A parse may go back over the base, plus so many characters for each one that it has reached."""

NAME_LENGTH = 256
"""Characters in the name or id of a call, and in the key of a tag argument."""

HEADER_SPACE = 64
"""Whitespace characters in a row inside a call's header, or before the tag that follows a value."""

MASK_CACHE_BYTES = 64 * 2**20
"""Memory that the memoized masks of one grammar and vocabulary may hold."""
