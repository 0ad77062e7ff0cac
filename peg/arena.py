"""A finished definition, which parses text, emits a grammar and is saved as JSON."""

from __future__ import annotations

import json
import sys
from collections.abc import Mapping
from operator import attrgetter
from typing import TYPE_CHECKING, Any, Self

from peg import limits
from peg.base.cache import WeighedCache
from peg.definition import nodes as n
from peg.definition import serialization
from peg.definition.notation import notation
from peg.definition.stand_ins import StandIns
from peg.parsing.fast.caches import Caches
from peg.parsing.fast.chunks import ChunkReader
from peg.parsing.instructions import Marks
from peg.parsing.program import Program
from peg.parsing.results import parse
from peg.parsing.stream import Stream
from peg.parsing.tree import Result
from peg.schema.typing.tool_schemas import ToolSchemas

if TYPE_CHECKING:
    from peg.emit.emitter import GrammarMaker
    from peg.grammar import Grammar
    from peg.vocabulary import Vocabulary

_NO_SCHEMAS = n.SchemaCursor()

_CACHES_BYTES = 6 * 2**20
_BYTES_PER_CHARACTER = 120
"""What one program may grow to: the first figure, plus the second for each character of its definition."""

_loaded = WeighedCache["Arena"](limits.LOADED_DEFINITION_BYTES)
_current_limits = attrgetter(*filter(str.isupper, vars(limits)))


class Arena:
    """An immutable parser, made by `Builder.build` or `Arena.from_json`. Threads may share one."""

    def __init__(self, definition: n.Definition, schemas: ToolSchemas | None = None) -> None:
        self.definition = definition
        self.schemas = schemas or (ToolSchemas({}, ()) if definition.needs_schemas else None)
        self.cursor = self.schemas or _NO_SCHEMAS
        self._compiled: dict[object, Caches] = {}
        self._makers: dict[object, GrammarMaker] = {}
        self._encoded: dict[bool, bytes] = {}

    def with_schemas(self, schemas: ToolSchemas) -> Arena:
        return Arena(self.definition, schemas)._sharing(self)

    def _sharing(self, other: Arena) -> Self:
        """Shares all that an arena of the same definition works out. None of it depends on the schemas."""
        self._compiled, self._makers, self._encoded = other._compiled, other._makers, other._encoded
        return self

    def compiled(self, tokens: Mapping[str, int] | None = None, logs_rules: bool = False) -> Caches:
        """The program with its caches. With `tokens`, it reads those markers as single tokens."""
        key = (frozenset(tokens.items()) if tokens else None, logs_rules)
        return self._compiled.get(key) or self._compiled.setdefault(
            key, Caches(Program(self.definition, StandIns(tokens or {}), logs_rules))
        )

    def match_whole(self, text: str, deepest: int) -> Marks | None:
        """The marks of a match of complete input, or `None` if it takes a `reader` to tell what is wrong."""
        return self.compiled().match_whole(text, self.cursor, deepest)

    def reader(self, tokens: Mapping[str, int] | None = None, deepest: int = sys.maxsize) -> ChunkReader:
        """What a stream parses its chunks with. It fails once more than `deepest` rules are open."""
        return self.compiled(tokens).reader(self.cursor, deepest)

    def parse(self, text: str, partial: bool = False, *, trace: bool = False) -> Result:
        """Match the start of `text`. With `partial`, more input may follow. `trace` fills `Result.trace`."""
        return parse(self.compiled(logs_rules=bool(trace)), self.cursor, text, partial)

    def stream(self) -> Stream:
        """A parse that takes its input in chunks."""
        return Stream(self.reader())

    def grammar(self, lazy: bool = False, vocabulary: Vocabulary | None = None) -> Grammar:
        """The GBNF grammar. With `vocabulary`, each marker that is one token is a token terminal.

        A `lazy` grammar holds only the trigger rules; without any, it is the whole grammar.
        """
        return self.emit(self.token_ids(vocabulary), lazy)

    def emit(self, tokens: Mapping[str, int], lazy: bool) -> Grammar:
        from peg.emit.emitter import GrammarMaker  # Programs that only parse never load the grammar code.

        key = frozenset(tokens.items())
        maker = self._makers.get(key) or self._makers.setdefault(key, GrammarMaker(self.definition, tokens))
        return maker.grammar(self.schemas, lazy=lazy)

    def token_ids(self, vocabulary: Vocabulary | None) -> dict[str, int]:
        ids = {text: vocabulary.id_of(text) for text in self.definition.markers} if vocabulary else {}
        return {text: token for text, token in ids.items() if token is not None}

    def to_json(self) -> bytes:
        """The arena as a document, which is the same in every process."""
        has_table = self.schemas is not None
        nodes = self._encoded.get(has_table) or self._encoded.setdefault(
            has_table, serialization.encode(serialization.to_document(self.definition, has_table=has_table))
        )
        if self.schemas is None:
            return nodes
        return serialization.with_member(nodes, "table", serialization.encode(self.schemas.to_document()))

    @classmethod
    def from_json(cls, data: bytes | str) -> Arena:
        """Load a document of any release, or one that llama.cpp wrote."""
        return cls.from_decoded(serialization.decode(data), tokens={})

    @classmethod
    def from_decoded(cls, document: dict[str, Any], tokens: Mapping[str, int]) -> Arena:
        """Takes what `serialization.decode` gave, and keeps parts of it.

        `tokens` are those of the chat parser. They only choose the entry in the cache of definitions.
        """
        bare = _without_tools(document, tokens)
        has_table = document.get("version") == 2 and ("table" in document or bare.schemas is not None)
        schemas = ToolSchemas.from_document(document.get("table")) if has_table else None
        return cls(bare.definition, schemas)._sharing(bare)

    def __str__(self) -> str:
        return notation(self.definition)

    def __repr__(self) -> str:
        return f"<peg.Arena of {len(self.definition.nodes)} nodes>"

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Arena):
            return NotImplemented
        return bool(json.loads(self.to_json()) == json.loads(other.to_json()))

    def __hash__(self) -> int:
        return hash(self.definition)

    def __reduce__(self) -> tuple[object, ...]:
        return Arena.from_json, (self.to_json(),)


def _without_tools(document: dict[str, Any], tokens: Mapping[str, int]) -> Arena:
    """The arena that all documents with this definition share, so that it is checked and compiled once.

    A definition that passed under other limits is checked again. Each set of tokens needs a program of its
    own, so it has an entry of its own: otherwise documents could add programs to one without end.
    """
    text = serialization.fingerprint(document)
    key = text, frozenset(tokens.items()), _current_limits(limits)
    if not (arena := _loaded.get(key)):
        arena = Arena(serialization.from_document(document))
        if text:
            program = _CACHES_BYTES + _BYTES_PER_CHARACTER * (len(text) + sum(map(len, tokens)))
            _loaded.add(key, arena, 2 * program if tokens else program)
    return arena
