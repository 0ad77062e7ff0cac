"""Finite automata over characters: for delimiters, and for the patterns, formats and bounds of a schema.

A `Dfa` is a regular language, and `&`, `|`, `-` and `~` are its set operations. `languages` and `pattern`
make one, mostly by way of an `Nfa`, and `compaction` prepares one to be written as grammar rules.

An operation that would pass `limits.AUTOMATON_STATES`, or its budget of work, raises `LimitError`.
"""

from peg.automata.dfa import ANYTHING, NOTHING, Dfa
from peg.automata.languages import (
    concat,
    containing,
    from_expression,
    from_steps,
    from_texts,
    length_range,
    of_length,
    through_first,
)
from peg.automata.pattern import from_pattern, from_whole_pattern
from peg.automata.regex_parser import UnsupportedPattern

__all__ = [
    "ANYTHING",
    "NOTHING",
    "Dfa",
    "UnsupportedPattern",
    "concat",
    "containing",
    "from_expression",
    "from_pattern",
    "from_steps",
    "from_texts",
    "from_whole_pattern",
    "length_range",
    "of_length",
    "through_first",
]
