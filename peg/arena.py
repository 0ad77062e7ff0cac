"""A finished definition, and the three things that it gives."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING

from peg.definition import nodes as n
from peg.definition import serialization
from peg.definition.notation import notation
from peg.definition.stand_ins import NO_TOKENS, StandIns
from peg.parsing.program import Program
from peg.parsing.results import Result, Stream, parse

if TYPE_CHECKING:
    from peg.grammar import Grammar
    from peg.vocabulary import Vocabulary


class Arena:
    """An immutable parser, made by `Builder.build` or `Arena.from_json`. Threads may share one."""

    def __init__(self, definition: n.Definition) -> None:
        self.definition = definition

    @cached_property
    def program(self) -> Program:
        return Program(self.definition, NO_TOKENS)

    def parse(self, text: str, partial: bool = False) -> Result:
        """Match the start of `text`. With `partial`, more input may follow."""
        return parse(self.program, text, partial)

    def stream(self) -> Stream:
        return Stream(self.program)

    def grammar(self, lazy: bool = False, vocabulary: Vocabulary | None = None) -> Grammar:
        """The GBNF grammar. With `vocabulary`, each marker that is one token is a token terminal.

        A `lazy` grammar holds only the trigger rules; without any, it is the whole grammar.
        """
        from peg.emit.emitter import emit  # Programs that only parse never load the grammar code.

        return emit(self.definition, StandIns(self.token_ids(vocabulary)), lazy=lazy)

    def token_ids(self, vocabulary: Vocabulary | None) -> dict[str, int]:
        """The id of each marker that is one token of the vocabulary."""
        if vocabulary is None:
            return {}
        texts = sorted(node.text for node in self.definition.nodes if isinstance(node, n.Token))
        return {text: token for text in texts if (token := vocabulary.id_of(text)) is not None}

    def to_json(self) -> bytes:
        return serialization.encode(serialization.to_document(self.definition))

    @classmethod
    def from_json(cls, data: bytes | str) -> Arena:
        """Load a document of any release, or one that llama.cpp wrote."""
        return cls(serialization.from_document(serialization.decode(data)))

    def __str__(self) -> str:
        return notation(self.definition)

    def __repr__(self) -> str:
        return f"<peg.Arena of {len(self.definition.nodes)} nodes>"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Arena) and self.definition == other.definition

    def __hash__(self) -> int:
        return hash(self.definition)

    def __reduce__(self) -> tuple[object, ...]:
        return Arena.from_json, (self.to_json(),)
