"""Every limit on size, nesting and work. Each is set well above real use.

A constant is the most that is allowed of what its docstring names. `docs/limits.md` says what happens past
it.
"""

# Definitions and documents

NESTING = 200
"""Levels inside one rule of a definition or of a GBNF text, in a pattern, and in a schema."""

NODES = 1_000_000
"""Nodes in one arena."""

REPEAT_COUNT = 10_000_000
"""The count of one repetition, in a definition or in a GBNF text."""


DELIMITER_NESTING = 50
DELIMITER_NODES = 5_000
"""Levels and nodes of a parser that is the delimiter of an `until`, with its rules written out."""

DELIMITER_CHARACTERS = 32_000
"""Characters of text in all the delimiters of one `until`. A search may compare them all at each place."""

DELIMITER_SPACE = 256
"""Characters that one `space` matches inside a delimiter, where a search reads them again and again."""

REGEX_RUN_NODES = 250
"""Nodes that a parser joins into one regular expression. It matches a larger part piece by piece."""

SCHEMA_NESTING = 3 * NESTING
"""Levels of JSON in a schema that a definition holds. One level of a schema takes two of JSON."""

DOCUMENT_BYTES = 32 * 2**20
"""Bytes in a parser's JSON document."""


DOCUMENT_EXPANSION = 2_000_000
DOCUMENT_EXPANSION_FACTOR = 4
"""Characters that a document may expand to: the first figure, plus the second times its own size."""

DOCUMENT_REGEX_STEPS = 2_500_000
"""Steps to build the automata of all the regexes in a document."""

LOADED_DEFINITION_BYTES = 2**30
"""Memory of the definitions that loaded documents share, if all their caches fill. It is read at import."""

# Replies

PARSE_WORK = 300_000
PARSE_WORK_PER_CHARACTER = 50
"""Work that a parse may do: the first figure, plus the second for each character that it has reached.

Entering a rule, a counted repeat and each character that is read again cost one each.
"""

FREE_RETRY = 256
"""Characters that a retry may read again without being charged. That slows a parse by a fixed factor."""


REPLY_NESTING = 30_000
"""Rules that are open at once while a reply is read. A level of brackets in a value opens two or three."""

BROKEN_CALLS = 100
"""Broken calls after which the parser reads on. If a reply has more, its rest stays unparsed."""


FENCE_LENGTH = 8
"""Backticks or tildes in a code fence that is seen to close. A longer one stays open to the end."""

NAME_LENGTH = 256
"""Characters in the name or id of a call, and in the key of a tag argument."""

HEADER_SPACE = 64
"""Whitespace characters in a row inside a call's header, or before the tag that follows a value."""

# Grammars

GRAMMAR_CHARACTERS = 16 * 2**20
"""Characters in a GBNF text that is read or written."""


GRAMMAR_PARTS = 4_000_000
"""Literals, classes, references and groups in one grammar."""

GRAMMAR_STEPS = 2_500_000
GRAMMAR_STEPS_PER_TOOL = 400
"""Steps to make a grammar, apart from its schemas: the first figure, plus the second for each tool."""


CACHED_GRAMMAR_CHARACTERS = 4 * 2**20
"""GBNF that the cache of compiled schemas may hold, and so may that of automata. It is read at import."""

DIFF_STEPS = 1_500_000
"""Steps to look for a text that one grammar takes and another does not. A step takes a few microseconds."""

TRIGGER_SIZE = 200_000
"""Characters, classes and groups in all the triggers of one rule, or in one pattern for a `Matcher`."""


AUTOMATON_STATES = 10_000
"""States of one character automaton."""

AUTOMATON_WORK = 600_000
"""Steps in building one character automaton. A step takes under a microsecond."""

ALPHABET_PIECES = 8192
"""Ranges of characters that one automaton tells apart. All of Unicode's letters take under 1,500."""

LLGUIDANCE_NESTING = 32
"""Levels to which recursion is written out for llguidance. Deeper text is refused."""

LLGUIDANCE_PARTS = 40_000
"""Parts that each rewriting for llguidance may add to a grammar. Rules that it keeps do not count."""

# Schemas

SCHEMA_STEPS = 400_000
"""Steps to compile one schema. A step takes a few microseconds."""

SCHEMA_AUTOMATON_STEPS = 750_000
"""Steps for all the automata of one schema.

Past it, small automata may use a fifth more. A keyword that needs a larger one gives a warning.
"""


REQUEST_STEPS = 400_000
REQUEST_STEPS_PER_CHARACTER = 2
"""Steps for the schemas of all the tools in a grammar. Its other schemas share a second such budget.

The second figure is added for each character of the schemas, until that doubles the first.
"""


SCHEMA_CASES = 64
"""Cases that conditions, dependencies and negations may split one value into. More give a warning."""


NUMBER_DIGITS = 1000
"""Digits of an integer in a schema."""

LENGTH_STATES = 600
"""States that `minLength` and `maxLength` may add to the automaton of a pattern or a format."""

COUNTED_CHARACTERS = 16
"""Characters of a raw string that can be counted even if they may begin its closer."""

MULTIPLE_STATES = 200
"""States of the automaton for one `multipleOf`."""

COUNTED_KEYS = 80
"""Optional keys of an object up to which `minProperties` and `maxProperties` are enforced."""

ANY_ORDER_KEYS = 6
"""Keys of an object for which a grammar tracks whether they were written. Each doubles the rules."""


UNDECLARED_MEMBERS = 500
"""Members in a row that a grammar allows although the schema does not declare their keys."""

WRITTEN_DIGITS = 80
"""Digits in a row that a grammar allows, beyond those that a bound needs. A 256-bit number has 78."""


MULTIPLE_LENGTH = 24
"""Characters by which a multiple may be longer than the shortest. Each costs a rule for each remainder."""

TYPING_DEPTH = 64
"""References and combinations in a row that are followed to type an argument."""

TYPING_STEPS = 500_000
"""Steps to type the arguments of one tool, about one for each value of an enum."""

INNER_UNION_STEPS = 10_000
"""Steps to tell apart the cases of one union inside a tool's arguments: 50 for a case and 10 for each key."""

REQUEST_TYPING_STEPS = 2_000_000
"""Steps that the tools of a request share equally. Each gets one more for each character of its schema."""

# Chat templates

TEMPLATE_LENGTH = 2**20
TEMPLATE_TOKENS = 30_000
"""Characters of a template's text, and its names, operators and other tokens, which take time to compile."""

TEMPLATE_STEPS = 2_000_000
TEMPLATE_STEPS_PER_VALUE = 150
TEMPLATE_STEPS_PER_PAIR = 40
"""Steps of a whole derivation, or of writing one prompt. A step takes about a microsecond at most.

Each rendering adds the second figure for each value of its input, and one step for each character. Many
templates look through all messages for each one, so it also adds the third for each pair of messages, and
a scan of all the text for each message.
"""

TEMPLATE_CHARACTERS = 16 * 2**20
TEMPLATE_COPIES = 32
"""Characters and items that a template makes and holds. A rendering adds the second times its input."""

TEMPLATE_TURN = 20_000
"""Characters that a template writes after the user's message for a short reply, in a derivation."""

# Masks

TRIGGER_SECONDS = 2.0
"""Time to find a group in the match of a trigger pattern. That usually takes microseconds."""

MASK_CACHE_BYTES = 64 * 2**20
"""Memory that the memoized masks of one grammar and vocabulary may hold."""

ALL_MASK_CACHES_BYTES = 256 * 2**20
"""Memory that the memoized masks of all grammars together may hold."""

SHARED_MASK_CACHE_BYTES = 128 * 2**20
"""Memory that one vocabulary may hold of the work on masks that all its grammars share."""

# Serving

BODY_BYTES = 32 * 2**20
"""The body of a request."""

REPLY_TOKENS = 32_000
"""Tokens in a reply whose request sets no limit."""

STOP_CHARACTERS = 4096
"""All of a request's stop strings together. Each chunk of the answer is searched for them."""
