"""The parser combinators. A `Builder` makes `Parser`s, which combine by operators, and builds an `Arena`.

A builder keeps one list of nodes, and stores equal nodes once. A `Parser` is a handle on one of them.
"""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import TYPE_CHECKING, NamedTuple, NoReturn, TypeAlias

from peg import limits
from peg.arena import Arena
from peg.base.classes import read_class
from peg.definition import nodes as n
from peg.definition import regexes
from peg.definition.as_read import as_read
from peg.definition.graph import defined_twice, reachable
from peg.definition.notation import notation, quoted
from peg.definition.serialization import schema_text
from peg.definition.validation import checked
from peg.dialect import JSON, Dialect
from peg.errors import DefinitionError, SchemaError

if TYPE_CHECKING:
    from peg.grammar import Grammar


class Parser:
    """A piece of a definition. `a + b` is a sequence, `a | b` a choice, and `a << b` has space between."""

    __slots__ = ("_node", "builder")

    def __init__(self, builder: Builder, node: int | _Chain) -> None:
        self.builder = builder
        self._node = node

    def __add__(self, other: Part) -> Parser:
        return self.builder.sequence(self, other)

    def __radd__(self, other: Part) -> Parser:
        return self.builder.sequence(other, self)

    def __or__(self, other: Part) -> Parser:
        return self.builder.choice(self, other)

    def __ror__(self, other: Part) -> Parser:
        return self.builder.choice(other, self)

    def __lshift__(self, other: Part) -> Parser:
        return self.builder.sequence(self, self.builder.space(), other)

    def __rlshift__(self, other: Part) -> Parser:
        return self.builder.sequence(other, self.builder.space(), self)

    def __str__(self) -> str:
        """In PEG notation, with the rules that it reaches."""
        builder, root = self.builder, self.index
        # A rule that is not defined yet stands for itself.
        undefined = {node.name: index for index, node in enumerate(builder._nodes) if isinstance(node, n.Ref)}
        return notation(reachable(builder._nodes, undefined | builder._rules, root)).removeprefix("root <- ")

    def __repr__(self) -> str:
        return f"<peg.Parser {str(self).splitlines()[0]}>"

    def __format__(self, spec: str) -> NoReturn:
        raise DefinitionError(
            'a parser in an f-string would become plain text: write "<" + parser + ">", '
            "or str(parser) to show its notation"
        )

    def _unbuilt(self, *arguments: object, **options: object) -> NoReturn:
        raise DefinitionError(
            "this parser is not built yet: write arena = p.build(parser), and use the arena"
        )

    parse = stream = grammar = to_json = _unbuilt

    # The members below are for code that analyses or rewrites a parser, as `chat_formats` does. `index` is
    # the place of its `node` in the builder, `parts` are its children, `with_parts` is a copy with other
    # children, and `as_read` is explained in `peg.definition.as_read`.

    @property
    def index(self) -> int:
        return self._node if isinstance(self._node, int) else self.builder._index(self)

    @property
    def node(self) -> n.Node:
        return self.builder._nodes[self.index]

    @property
    def parts(self) -> list[Parser]:
        return [Parser(self.builder, child) for child in n.children(self.node)]

    def with_parts(self, parts: list[Parser]) -> Parser:
        indexes = (part.index for part in parts)
        return self.builder.add(n.renumbered(self.node, lambda _: next(indexes)))

    def as_read(self) -> Parser:
        return Parser(self.builder, as_read(self.index, self.builder._nodes, self.builder._stored))


Part: TypeAlias = Parser | str
"""Wherever a parser is wanted, a `str` is a literal."""


class _Chain(NamedTuple):
    """A sequence or choice that is not stored yet, so that `a + b + c + d` makes one node and not three."""

    kind: type[n.Sequence | n.Choice]
    first: Parser
    others: list[int]


class Builder:
    """Makes parsers, and builds one of them into an `Arena`."""

    def __init__(self) -> None:
        self._nodes: list[n.Node] = []
        self._indexes: dict[n.Node, int] = {}
        self._rules: dict[str, int] = {}
        self._defined_twice: list[str] = []

    def build(self, root: Part) -> Arena:
        """Check what `root` reaches, and freeze it."""
        if self._defined_twice:
            raise defined_twice(self._defined_twice[0])
        index = self._index(root)
        return Arena(checked(self._nodes, self._rules, index))

    def eps(self) -> Parser:
        """Match the empty text, which always succeeds."""
        return self.add(n.Epsilon())

    def start(self) -> Parser:
        """Match the start of the input."""
        return self.add(n.Start())

    def end(self) -> Parser:
        """Match the end of the input."""
        return self.add(n.End())

    def any(self) -> Parser:
        """One character."""
        return self.add(n.Any())

    def space(self) -> Parser:
        """Any whitespace, also none. The grammar allows a space, or line breaks and an indent."""
        return self.add(n.Space())

    def literal(self, text: str, *, ignore_case: bool = False) -> Parser:
        """This text, and with `ignore_case` in any letter case."""
        if ignore_case and _text(text).lower() != text.upper():
            return self.regex(regexes.escape(text), ignore_case=True)
        return self.add(n.Literal(_text(text)))

    def regex(self, pattern: str, *, exclude: Iterable[str] = (), ignore_case: bool = False) -> Parser:
        """The longest match of a pattern, unless that is one of the words in `exclude`."""
        node = n.Regex(_text(pattern), _words(exclude), bool(ignore_case))
        regexes.languages(node)
        return self.add(node)

    def one_of(self, words: Iterable[str]) -> Parser:
        """The longest of the words that matches."""
        if not (listed := _words(words)):
            raise DefinitionError("one_of needs at least one word")
        return self.choice(*sorted(listed, key=len, reverse=True))

    def token(self, text: str) -> Parser:
        """A marker. It is a literal, unless a vocabulary has it as one token: then only that matches."""
        return self.add(n.Token(_text(text)))

    def chars(self, pattern: str, min: int = 1, max: int | None = None) -> Parser:
        """From `min` to `max` characters of a class such as `[a-z_]` or `[^"\\n]`."""
        ranges, negated = read_class(_text(pattern))
        return self.add(n.Chars(pattern, ranges, negated, *_counts(min, max)))

    def sequence(self, *parsers: Part) -> Parser:
        """Each of the parsers in turn."""
        return self._joined(n.Sequence, parsers)

    def choice(self, *parsers: Part) -> Parser:
        """The first of the parsers that matches. A later failure does not come back to try the others."""
        return self._joined(n.Choice, parsers)

    def repeat(self, parser: Part, min: int, max: int | None = None) -> Parser:
        """As many matches as there are, from `min` up to `max`. None is ever given back."""
        return self.add(n.Repetition(self._index(parser), *_counts(min, max)))

    def optional(self, parser: Part) -> Parser:
        """`parser` if it matches, or else nothing."""
        return self.repeat(parser, 0, 1)

    def zero_or_more(self, parser: Part) -> Parser:
        """As many matches of `parser` as there are, perhaps none."""
        return self.repeat(parser, 0)

    def one_or_more(self, parser: Part) -> Parser:
        """As many matches of `parser` as there are, and at least one."""
        return self.repeat(parser, 1)

    def separated(self, item: Part, separator: Part, min: int = 1, max: int | None = None) -> Parser:
        """From `min` to `max` items, with a separator between two and none at the end."""
        least, most = _counts(min, max)
        if least < 0 or (most is not None and most < least):
            raise DefinitionError(
                f"a list cannot have from {least} to {'many' if most is None else most} items"
            )
        if most == 0:
            return self.eps()
        further = self.sequence(separator, item)
        some = item + self.repeat(further, least - 1 if least else 0, None if most is None else most - 1)
        return some if least else self.optional(some)

    def any_order(self, *required: Part, optional: Iterable[Part] = (), separator: Part = "") -> Parser:
        """Each of `required` once, and each of `optional` once at most, in any order.

        Past six items, the grammar keeps the given order and warns.
        """
        parts = separator, *required, *_listed(optional)
        return self.add(n.AnyOrder(tuple(map(self._index, parts)), len(required)))

    def peek(self, parser: Part) -> Parser:
        """Match where `parser` does, without consuming."""
        return self.add(n.And(self._index(parser)))

    def negate(self, parser: Part) -> Parser:
        """Match where `parser` does not, without consuming."""
        return self.add(n.Not(self._index(parser)))

    def cut(self) -> Parser:
        """Close every open choice: text so far is released, and a later failure is final."""
        return self.add(n.Cut())

    def until(self, delimiter: Part, *, padding: str = "") -> Parser:
        """Text up to `delimiter`, or to the end. Characters of `padding` just before it are left too."""
        return self.until_one_of([delimiter], padding=padding)

    def until_one_of(self, delimiters: Iterable[Part], *, padding: str = "") -> Parser:
        """As `until`, up to the first of several delimiters."""
        listed = _listed(delimiters)
        texts = tuple(_text(delimiter) for delimiter in listed if isinstance(delimiter, str))
        parsers = [delimiter for delimiter in listed if not isinstance(delimiter, str)]
        child = self._index(self.choice(*parsers)) if parsers else None
        return self.add(n.Until(texts, child, _text(padding)))

    def rest(self) -> Parser:
        """All that is left of the input."""
        return self.until_one_of([])

    def rule(self, name: str, parser: Part, trigger: bool = False) -> Parser:
        """Name a parser, for `ref` and for the grammar. A lazy grammar begins at the `trigger` rules."""
        rule = self.add(n.Rule(_text(name), self._index(parser), bool(trigger)))
        if self._rules.setdefault(name, index := self._index(rule)) != index:
            self._defined_twice.append(name)
        return rule

    def ref(self, name: str) -> Parser:
        """The rule of this name, which may be defined later."""
        return self.add(n.Ref(_text(name)))

    def tag(self, tag: str, parser: Part) -> Parser:
        """Report what `parser` matches, as a node of the tree or as events."""
        return self.add(n.Tag(_text(tag), self._index(parser)))

    def label(self, name: str, parser: Part) -> Parser:
        """Where `parser` cannot begin, an error says that `name` was expected."""
        return self.add(n.Label(_text(name), self._index(parser)))

    def atomic(self, parser: Part) -> Parser:
        """Release nothing of `parser` until all of it has matched."""
        return self.add(n.Atomic(self._index(parser)))

    def schema(
        self,
        parser: Part,
        schema: object,
        *,
        name: str = "value",
        closed: bool = True,
        dialect: Dialect = JSON,
        any_order: bool = False,
    ) -> Parser:
        """Parse as `parser`; in the grammar, be a value that satisfies a JSON Schema.

        Keys keep the schema's order, unless `any_order` is set or `closed` is not.
        """
        if not isinstance(dialect, Dialect):
            raise DefinitionError(f"expected a Dialect, not {type(dialect).__name__}")
        try:
            text = schema_text(schema)
        except ValueError as error:
            raise SchemaError(f"the schema of {name!r} {error}") from None
        child, name = self._index(parser), _text(name)
        return self.add(n.Schema(child, name, text, False, bool(closed), dialect, any_order=bool(any_order)))

    def gbnf(self, parser: Part, grammar: str | Grammar) -> Parser:
        """Parse as `parser`; in the grammar, be this GBNF.

        That is a right-hand side, which may name the parser's rules, or a whole grammar with its own rules.
        """
        from peg.grammar import Grammar  # Programs that only parse never load the grammar code.

        if not isinstance(grammar, Grammar):
            if (node := n.Gbnf(self._index(parser), _text(grammar))).is_whole:
                Grammar.from_gbnf(grammar)
            return self.add(node)
        if grammar.triggers:
            raise DefinitionError("a lazy grammar cannot be part of another")
        return self.add(n.Gbnf(self._index(parser), grammar.text, grammar.warnings))

    def ac(self, parser: Part, delimiters: str | Iterable[str]) -> Parser:
        """Parse as `parser`; in the grammar, be any text up to and including the first delimiter."""
        return self.add(n.Ac(self._index(parser), tuple(map(_text, _listed(delimiters)))))

    def parse_only(self, parser: Part) -> Parser:
        """A branch that the parser takes and the grammar lacks."""
        return self.add(n.Only(self._index(parser), "parser"))

    def grammar_only(self, parser: Part) -> Parser:
        """A branch that the grammar has and the parser never takes."""
        return self.add(n.Only(self._index(parser), "grammar"))

    def lenient(self, *, parser: Part, grammar: Part) -> Parser:
        """Parse as `parser`; in the grammar, be `grammar`, which should accept no more."""
        return self.parse_only(parser) | self.grammar_only(grammar)

    def usually(self, parser: Part, *others: Part) -> Parser:
        """Write `parser`, and read it, one of `others` or nothing."""
        return parser | self.parse_only(self.choice(*others, self.eps()))

    def tolerate(self, parser: Part) -> Parser:
        """Write nothing, and read `parser` if it is there."""
        return self.lenient(parser=self.optional(parser), grammar=self.eps())

    def pad(self, text: str = "") -> Parser:
        """Write this whitespace, and read any, up to `limits.HEADER_SPACE` characters."""
        if _text(text).strip():
            raise DefinitionError(f"padding must be whitespace, not {text!r}")
        return self.lenient(parser=self.chars(r"[ \t\n\r]", 0, limits.HEADER_SPACE), grammar=text)

    def verbatim(self, parser: Part) -> Parser:
        """Match as `parser` does, but without its tags and cuts."""
        return self.add(n.Verbatim(self._index(parser)))

    def json(self) -> Parser:
        """Any value in strict JSON."""
        value, space = self.ref("json-value"), self._json_space()
        member = self.sequence(self.json_string(), space, ":", space, value)
        containers = (
            self.rule("json-object", self._json_list("{", member, "}")),
            self.rule("json-array", self._json_list("[", value, "]")),
        )
        scalars = self.json_string(), self.json_number(), self.json_bool(), self.json_null()
        return self.rule("json-value", self.choice(*containers, *scalars))

    def json_object(self) -> Parser:
        """An object in strict JSON."""
        self.json()
        return self.ref("json-object")

    def json_array(self) -> Parser:
        """An array in strict JSON."""
        self.json()
        return self.ref("json-array")

    def json_member(self, key: str, value: Part) -> Parser:
        """A key of a JSON object, its colon, and `value`."""
        return self.sequence(quoted(_text(key)), self._json_space(), ":", self._json_space(), value)

    def json_string(self) -> Parser:
        """A JSON string with its quotes."""
        return self.rule("json-string", self.sequence('"', self.json_string_content(), '"'))

    def json_string_content(self) -> Parser:
        """What stands between the quotes of a JSON string."""
        return self.add(n.String('"', control_characters=False))

    def json_number(self) -> Parser:
        """A JSON number."""
        digits = self.chars("[0-9]")
        whole = self.optional("-") + ("0" | self.chars("[1-9]", 1, 1) + self.chars("[0-9]", 0))
        exponent = self.chars("[eE]", 1, 1) + self.chars("[+-]", 0, 1) + digits
        return self.rule("json-number", whole + self.optional("." + digits) + self.optional(exponent))

    def json_bool(self) -> Parser:
        """`true` or `false`."""
        return self.choice("true", "false")

    def json_null(self) -> Parser:
        """`null`."""
        return self.literal("null")

    def _json_space(self) -> Parser:
        return self.lenient(parser=self.chars(r"[ \t\n\r]", 0), grammar=self.space())

    def _json_list(self, opener: str, item: Parser, closer: str) -> Parser:
        space = self._json_space()
        items = item + space + self.zero_or_more("," + space + item + space)
        return self.sequence(opener, space, self.optional(items), closer)

    def add(self, node: n.Node) -> Parser:
        """A parser for a node that has no method here. Its children are indexes in this builder."""
        return Parser(self, self._stored(node))

    def _stored(self, node: n.Node) -> int:
        """The index of the node, which is appended unless an equal one is there."""
        index = self._indexes.setdefault(node, len(self._nodes))
        if index == len(self._nodes):
            self._nodes.append(node)
        return index

    def _own(self, part: Part) -> Parser:
        """The part as a parser of this builder, or else a `DefinitionError`."""
        if isinstance(part, str):
            return self.literal(part)
        if not isinstance(part, Parser):
            raise DefinitionError(f"expected a parser or a str, not {type(part).__name__}")
        if part.builder is not self:
            raise DefinitionError("a parser can only be combined with those of the builder that made it")
        return part

    def _index(self, part: Part) -> int:
        """The index of the part's node. A chain is stored at this point."""
        parser = self._own(part)
        if not isinstance(parser._node, int):
            parser._node = self._stored(self._flattened(parser._node))
        return parser._node

    def _joined(self, kind: type[n.Sequence | n.Choice], parts: tuple[Part, ...]) -> Parser:
        """A sequence or a choice of the parts, as a chain that further operators may extend."""
        if not parts:
            return self.add(kind(()))
        first = self._own(parts[0])
        if isinstance(first._node, _Chain) and first._node.kind is not kind:
            self._index(first)
        return Parser(self, _Chain(kind, first, [*map(self._index, parts[1:])])) if parts[1:] else first

    def _flattened(self, chain: _Chain) -> n.Node:
        """The node for a chain. A first part of the same kind gives its children, so it does not nest."""
        backwards: list[int] = []
        link: int | _Chain = chain
        while isinstance(link, _Chain):
            backwards += reversed(link.others)
            link = link.first._node
        first = self._nodes[link]
        head = n.children(first) if isinstance(first, chain.kind) else (link,)
        return chain.kind((*head, *reversed(backwards)))


def _text(value: object) -> str:
    if not isinstance(value, str):
        raise DefinitionError(f"expected a str, not {type(value).__name__}")
    if not value.isascii() and re.search(r"[\ud800-\udbff][\udc00-\udfff]", value):
        raise DefinitionError(
            f"{value!r} holds a pair of surrogates, which JSON would turn into one character"
        )
    return str.__str__(value)  # Plain text, also for a member of an enum.


def _listed(parts: Part | Iterable[Part]) -> list[Part]:
    return [parts] if isinstance(parts, str) or not isinstance(parts, Iterable) else [*parts]


def _words(words: Iterable[str]) -> tuple[str, ...]:
    """The distinct words, sorted so that a definition is the same in every process."""
    return tuple(sorted(set(map(_text, _listed(words)))))


def _counts(least: int, most: int | None) -> tuple[int, int | None]:
    if not isinstance(least, int) or not isinstance(most, int | None):
        raise DefinitionError(f"counts must be integers, not {least!r} and {most!r}")
    return int(least), None if most is None or most == -1 else int(most)
