"""Writes a definition in a PEG notation for people to read, which is what `str(arena)` gives."""

import json
import re

from peg import limits
from peg.definition import nodes as n
from peg.definition.graph import too_large_to_copy

_CHOICE, _SEQUENCE, _PREFIXED, _ATOM = range(4)
"""How tightly a piece of notation binds, from the loosest to the tightest."""

_PAD = rf"[ \t\n\r]{{0,{limits.HEADER_SPACE}}}"
_WIDTH = 110
_EMPTY = {"eps", '""'}
_WORD = re.compile(r'(?:"(?:\\.|[^"\\])*"|\[(?:\\.|[^]\\])*]|[^ ])+')


def quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def visible(text: str) -> str:
    """The text with JSON's escape for each character that does not print."""
    return "".join(char if char.isprintable() else json.dumps(char)[1:-1] for char in text)


def notation(definition: n.Definition) -> str:
    """Writes a line for the root, one for each rule, and a numbered one for each large shared part."""
    printer = Printer(definition, too_large_to_copy(definition))
    lines = [_line("root", printer.show(definition.root))]
    for node in definition.nodes:
        if isinstance(node, n.Rule):
            lines.append(_line(node.name + " (trigger)" * node.trigger, printer.show(node.child)))
    lines += (_line(f"#{number}", printer.spell(node)[0]) for number, node in enumerate(printer.numbered, 1))
    return "\n".join(lines)


def _line(name: str, text: str) -> str:
    """Writes `name <- text`. A long line is wrapped, but never inside a literal or a class."""
    lines = [f"{name} <-"]
    for word in _WORD.findall(text):
        if len(lines[-1]) + len(word) >= _WIDTH:
            lines.append("   ")
        lines[-1] += f" {word}"
    return "\n".join(lines)


class Printer:
    """Writes nodes as notation.

    A node in `large` is written as `#1`, `#2` and so on, and is added to `numbered` for a line of its own.
    """

    def __init__(self, definition: n.Definition, large: frozenset[int]) -> None:
        self._nodes = definition.nodes
        self._large = large
        self._numbers: dict[int, int] = {}
        self.numbered: list[n.Node] = []

    def show(self, index: int, needed: int = _CHOICE) -> str:
        """A node's text, in parentheses if it binds less tightly than is `needed`."""
        if index not in self._large:
            text, binding = self.spell(self._nodes[index])
            return text if binding >= needed else f"({text})"
        if self._numbers.setdefault(index, len(self._numbers) + 1) > len(self.numbered):
            self.numbered.append(self._nodes[index])
        return f"#{self._numbers[index]}"

    def _is_two_sided(self, children: tuple[int, ...]) -> bool:
        return [getattr(self._nodes[child], "side", "") for child in children] == ["parser", "grammar"]

    def _two_sided(self, parser: int, grammar: int) -> tuple[str, int]:
        """Writes a choice of a parser's branch and a grammar's branch, in a short form if it has one."""
        read, wrote = (self.show(*n.children(self._nodes[side])) for side in (parser, grammar))
        if read == _PAD:
            return "pad" if wrote in _EMPTY else f"pad({wrote})", _ATOM
        if read in _EMPTY:
            return "eps" if wrote in _EMPTY else f"unread({wrote})", _ATOM
        if wrote in _EMPTY:
            return f"unwritten({read})", _ATOM
        return f"parse_only({read}) / grammar_only({wrote})", _CHOICE

    def spell(self, node: n.Node) -> tuple[str, int]:
        """A node's text, and how tightly it binds."""
        match node:
            case n.Sequence(children) if children:
                texts = [self.show(child, _SEQUENCE) for child in children]
                return " ".join(text for text in texts if text not in _EMPTY) or "eps", _SEQUENCE
            case n.Choice(children) if self._is_two_sided(children):
                return self._two_sided(*children)
            case n.Choice(children) if children:
                return " / ".join([self.show(child) for child in children]), _CHOICE
            case n.And(child) | n.Not(child):
                return ("&" if isinstance(node, n.And) else "!") + self.show(child, _ATOM), _PREFIXED
            case n.Repetition(child, least, most):
                return self.show(child, _ATOM) + _count(least, most), _PREFIXED
            case n.Chars(pattern, _, _, least, most):
                return (pattern, _ATOM) if least == most == 1 else (pattern + _count(least, most), _PREFIXED)
            case n.Rule(name) | n.Ref(name):
                return name, _ATOM
            case n.Literal(text):
                return quoted(text), _ATOM
            case n.AnyOrder((separator, *items), required):
                texts = [
                    self.show(item) if place < required else f"{self.show(item, _ATOM)}?"
                    for place, item in enumerate(items)
                ]
                return f"any_order({', '.join([*texts, f'separator={self.show(separator)}'])})", _ATOM
        name, details = _call(node)
        arguments = [*map(self.show, n.children(node)), *details]
        return f"{name}({', '.join(arguments)})" if arguments else name, _ATOM


def _call(node: n.Node) -> tuple[str, list[str]]:
    """For a node that is written like a function call: its name, and the arguments that follow its child."""
    match node:
        case n.Tag(tag):
            return f"@{tag}", []
        case n.Until(delimiters, child, padding):
            name = "until" if delimiters or child is not None else "rest"
            return name, [*map(quoted, delimiters), *([f"padding={quoted(padding)}"] if padding else [])]
        case n.Regex(pattern, exclude, ignore_case):
            options = [f"exclude={quoted(' '.join(exclude))}"] * bool(exclude) + ["ignore_case"] * ignore_case
            return "regex", [quoted(pattern), *options]
        case n.Ac(_, delimiters):
            return "ac", [*map(quoted, delimiters)]
        case n.Token(text) | n.String(text) | n.Gbnf(_, text) | n.Has(text) | n.Label(text):
            return type(node).__name__.lower(), [quoted(text)]
        case n.Schema(schema=schema):
            return "schema", ["table" if node.from_table else schema]
        case n.Only(side=side):
            return "parse_only" if side == "parser" else "grammar_only", []
        case n.Epsilon() | n.Sequence():
            return "eps", []
        case n.Choice():
            return "never", []
    return type(node).__name__.lower(), []


def _count(least: int, most: int | None) -> str:
    short = {(0, 1): "?", (0, None): "*", (1, None): "+", (most, most): f"{{{least}}}"}
    return short.get((least, most), f"{{{least},{'' if most is None else most}}}")
