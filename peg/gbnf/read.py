"""Parses GBNF text into rules. The syntax is llama.cpp's, and a line may also begin with `|`."""

import re

from attrs import Factory, define

from peg import limits
from peg.base import charset
from peg.base.expressions import EMPTY, Alt, Chars, Expr, Ref, Repeat, Rules, Seq, Text, Token, one_of
from peg.errors import Error, GrammarError, LimitError
from peg.gbnf.analysis import Analysis, LeftRecursionError

_BLANK = r"(?:[ \t\r\n]++|#[^\r\n]*+)*+"
_HEAD = r"([\w-]++)[ \t]*+::="
_PIECE = r"""(?sx) [ \t]*+ (?:\#[^\r\n]*+)?+ (?:
      (?P<name> [A-Za-z0-9_-]++ )
    | (?P<literal> "(?:[^"\\]++|\\.)*+" )
    | (?P<chars> \[(?:[^\]\\]++|\\.)*+\] )
    | (?P<token> !?<[^>]*+> )
    | (?P<count> [*+?] | \{[^}]*+\} )
    | (?P<newline> [\r\n] )
    | (?P<end> \Z )
    | (?P<mark> . ) )"""
_ESCAPE = r"(?s)\\(?:x[0-9a-fA-F]{2}|u[0-9a-fA-F]{4}|U[0-9a-fA-F]{8}|.)"
_MEMBER = rf"(?s)({_ESCAPE[4:]}|.)(?:-({_ESCAPE[4:]}|.))?"
_COUNT = r"\{\s*([0-9]+)\s*(?:(,)\s*([0-9]*)\s*)?\}"
_TOKEN_IDS = r"<\[[0-9]{1,10}(?:-[0-9]{1,10})?(?:,[0-9]{1,10}(?:-[0-9]{1,10})?)*\]>"
_ESCAPED = {"n": "\n", "r": "\r", "t": "\t", **{char: char for char in '\\"[]-'}}
_SHORT_COUNTS = {"*": (0, None), "+": (1, None), "?": (0, 1)}
_UNCLOSED = {'"': "literal", "[": "character class", "<": "token", "{": "count"}


def read(text: str) -> Rules:
    """Parses a grammar, and checks that it has a root, no undefined rule and no left recursion."""
    return read_analysed(text).given


def read_analysed(text: str) -> Analysis:
    """Like `read`, but returns the `Analysis` that checking the rules made."""
    reader = _Reader(text)
    rules: Rules = {}
    defined_at: dict[str, int] = {}
    while reader.skip_blank():
        start = reader.at
        name = reader.head()
        if name in rules:
            raise reader.error(f"rule '{name}' is defined twice", start)
        defined_at[name] = start
        rules[name] = reader.expression(one_line=True)
    for name, start in reader.used_at.items():
        if name not in rules:
            raise reader.error(f"rule '{name}' is not defined", start)
    if "root" not in rules:
        raise reader.error("the grammar has no rule 'root'", 0)
    try:
        return Analysis(rules, reader.has_leading_bar)
    except LeftRecursionError as error:
        start = next(defined_at[name] for name in error.cycle if name in rules)
        raise reader.error(str(error), start) from None


def read_expression(text: str) -> Expr:
    """Parses one right-hand side, which may span lines. Its references are not checked."""
    return _Reader(text).expression(one_line=False)


@define
class _Group:
    """The alternatives read so far between two parentheses, or in a whole right-hand side."""

    start: int
    options: list[Expr] = Factory(list)
    items: list[Expr] = Factory(list)

    def end_option(self) -> None:
        items, self.items = self.items, []
        self.options.append(Seq(tuple(items)) if len(items) > 1 else items[0] if items else EMPTY)

    def close(self) -> Expr:
        self.end_option()
        return Alt(tuple(self.options)) if len(self.options) > 1 else self.options[0]


class _Reader:
    def __init__(self, text: str) -> None:
        if not isinstance(text, str):
            raise GrammarError(f"GBNF must be a str, not {type(text).__name__}")
        if len(text) > limits.GRAMMAR_CHARACTERS:
            raise LimitError(f"the grammar is longer than {limits.GRAMMAR_CHARACTERS:,} characters")
        self.text = text.removeprefix("\ufeff")
        self.at = self._blank_until = 0
        self.has_leading_bar = False
        self.used_at: dict[str, int] = {}
        self._atoms: dict[str, Expr] = {}
        self._blank, self._head = re.compile(_BLANK), re.compile(_HEAD, re.ASCII)
        self._piece = re.compile(_PIECE)

    def error(self, message: str, at: int, kind: type[Error] = GrammarError) -> Error:
        line = self.text.count("\n", 0, at) + 1
        column = at - self.text.rfind("\n", 0, at)
        return kind(f"line {line}, column {column}: {message}")

    def skip_blank(self) -> bool:
        """Moves past whitespace and comments, and says whether any text is left."""
        if blank := self._blank.match(self.text, self.at):
            self.at = blank.end()
        return self.at < len(self.text)

    def head(self) -> str:
        """Reads `name ::=`, and returns the name."""
        if not (head := self._head.match(self.text, self.at)):
            found = self.text[self.at : self.at + 20].splitlines()[0]
            raise self.error(f"expected a rule, as in name ::= ..., but found {found!r}", self.at)
        self.at = head.end()
        return head[1]

    def expression(self, *, one_line: bool) -> Expr:
        """Reads a right-hand side. With `one_line`, a line break after a whole alternative ends it."""
        groups = [_Group(self.at)]
        counts_in_a_row = 0
        for piece in self._piece.finditer(self.text, self.at):
            kind, group = piece.lastgroup or "", groups[-1]
            if (source := piece[kind]) in self._atoms:
                group.items.append(self._atoms[source])
                counts_in_a_row = 0
                continue
            start = piece.start(kind)
            counts_in_a_row = counts_in_a_row + 1 if kind == "count" else 0
            if kind == "end" or kind == "newline":
                may_end = one_line and len(groups) == 1 and group.items
                if kind == "end" or (may_end and not self._is_before_bar(piece.end())):
                    self.at = piece.end()
                    break
            elif kind == "count":
                if not group.items:
                    raise self.error(f"{source} has nothing before it to repeat", start)
                group.items[-1] = Repeat(group.items[-1], *self._count(source, start))
            elif source == "|":
                group.end_option()
            elif source == "(":
                groups.append(_Group(start))
            elif source == ")" and len(groups) > 1:
                groups[-2].items.append(group.close())
                groups.pop()
            else:
                self._atoms[source] = atom = self._atom(kind, source, start)
                group.items.append(atom)
            if len(groups) - 1 > limits.NESTING or counts_in_a_row > limits.NESTING:
                raise self.error(f"nested more than {limits.NESTING} levels deep", start, LimitError)
        if len(groups) > 1:
            raise self.error("this parenthesis is never closed", groups[-1].start)
        return groups[0].close()

    def _is_before_bar(self, at: int) -> bool:
        """Whether the next line that is not blank goes on with another alternative."""
        if at > self._blank_until:  # Each line of a long blank stretch would otherwise scan the rest of it.
            self._blank_until = self._blank.match(self.text, at).end()  # type: ignore[union-attr]
        is_before_bar = self.text.startswith("|", self._blank_until)
        self.has_leading_bar |= is_before_bar
        return is_before_bar

    def _atom(self, kind: str, source: str, start: int) -> Expr:
        if kind == "name":
            self.used_at[source] = start
            return Ref(source)
        if kind == "literal":
            return Text(re.sub(_ESCAPE, lambda e: self._character(e[0], start + e.start()), source)[1:-1])
        if kind == "chars":
            return self._chars(source, start)
        if kind == "token":
            return self._token(source, start)
        if source == ".":
            return Chars(charset.EVERYTHING)
        if source in _UNCLOSED:
            raise self.error(f"this {_UNCLOSED[source]} is never closed", start)
        if self.text.startswith("::=", start):
            raise self.error("unexpected '::=': the rule before it is unfinished, or ends in '|'", start)
        raise self.error(f"unexpected {source!r}", start)

    def _character(self, source: str, at: int) -> str:
        if len(source) == 1:
            return source
        if len(source) > 2 and (code := int(source[2:], 16)) <= charset.LAST:
            return chr(code)
        if source[1:] not in _ESCAPED:
            raise self.error(f"bad escape '{source}'", at)
        return _ESCAPED[source[1:]]

    def _chars(self, source: str, start: int) -> Expr:
        negated = source.startswith("[^")
        ranges = []
        for member in re.compile(_MEMBER).finditer(source, 1 + negated, len(source) - 1):
            at = start + member.start()
            low, high = self._character(member[1], at), self._character(member[2] or member[1], at)
            ranges.append((ord(low), ord(high)))
        if not ranges:
            return EMPTY  # llama.cpp reads both [] and [^] as the empty text.
        chars = charset.from_ranges((low, high) for low, high in ranges if low <= high)
        return one_of(charset.complement(chars) if negated else chars)

    def _token(self, source: str, start: int) -> Expr:
        negated, source = source.startswith("!"), source.removeprefix("!")
        if not source.startswith("<["):
            return Token(source, negated)
        if not re.fullmatch(_TOKEN_IDS, source):
            raise self.error("expected token ids, as in <[5]> or <[5,7-9]>", start)
        spans = [(int(ends[0]), int(ends[-1])) for ends in (s.split("-") for s in source[2:-2].split(","))]
        if any(low > high for low, high in spans):
            raise self.error("a range of token ids runs backwards", start)
        ids = charset.from_ranges(spans)
        return Token(ids[0][0] if ids[0][0] == ids[-1][1] else ids, negated)

    def _count(self, source: str, start: int) -> tuple[int, int | None]:
        if source in _SHORT_COUNTS:
            return _SHORT_COUNTS[source]
        if not (count := re.fullmatch(_COUNT, source)):
            raise self.error("expected a count, as in {2}, {2,} or {2,5}", start)
        low, high = count[1], count[3] if count[2] else count[1]
        if any(len(digits) > 20 or int(digits) > limits.REPEAT_COUNT for digits in (low, high or "0")):
            raise self.error(f"a count is larger than {limits.REPEAT_COUNT:,}", start, LimitError)
        if high and int(high) < int(low):
            raise self.error(f"the count {source} has its maximum below its minimum", start)
        return int(low), int(high) if high else None
