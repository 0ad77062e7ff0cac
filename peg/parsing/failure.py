"""Says where a parse failed, and what would have matched there."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import NamedTuple

from peg.definition import nodes as n
from peg.definition.notation import Printer, quoted
from peg.definition.regexes import escape
from peg.parsing.program import Program

CONTEXT = 30
_MOST_NAMED = 12
_WORD = re.compile(r"\w+")


class Place(NamedTuple):
    """A position in the input, as an error shows it."""

    position: int = 0
    line: int = 1
    column: int = 1
    before: str = ""
    """The end of the line so far, for an excerpt."""

    def after(self, text: str) -> Place:
        position, line, column, before = self
        size = len(text)
        if "\n" in text:
            line, column, before = line + text.count("\n"), 1, ""
            text = text[text.rindex("\n") + 1 :]
        return Place(position + size, line, column + len(text), (before + text[-CONTEXT:])[-CONTEXT:])


class Failure(str):
    """A message for people, with its parts as attributes. Lines and columns count from one."""

    position: int
    line: int
    column: int
    excerpt: str
    expected: tuple[str, ...]
    rule: str | None = None
    """For a text that a grammar refuses, the rule in which it does."""

    @classmethod
    def at(
        cls,
        place: Place,
        rest: str,
        expected: tuple[str, ...],
        limit: str | None = None,
        rule: str | None = None,
    ) -> Failure:
        """The failure at `place`, before the text `rest`. If a limit was hit, `limit` says which."""
        excerpt = place.before + rest[:CONTEXT].partition("\n")[0]
        cause = limit
        if cause is None:
            word = None if _WORD.match(place.before[-1:]) else _WORD.match(rest[:CONTEXT])
            found = quoted(word[0] if word else rest[0]) if rest else "the end of input"
            named = " or ".join(expected[:_MOST_NAMED]) + " or others" * (len(expected) > _MOST_NAMED)
            cause = f"expected {named}, found {found}" if expected else f"did not expect {found}"
        where = f"line {place.line}, column {place.column}" + (f", in rule {rule}" if rule else "")
        failure = cls(f"{where}: {cause}\n{excerpt}\n{' ' * len(place.before)}^")
        failure.position, failure.line, failure.column = place.position, place.line, place.column
        failure.excerpt, failure.expected, failure.rule = excerpt, expected, rule
        return failure


def describe(program: Program, indexes: Iterable[int]) -> tuple[str, ...]:
    """What an error lists as expected: the labels and terminals that these nodes can begin with."""
    definition = program.definition
    printer = Printer(definition, program.large)
    names: dict[str, None] = {}
    seen: set[int] = set()
    pending = list(indexes)[::-1]
    while pending:
        if (index := pending.pop()) in seen:
            continue
        seen.add(index)
        match node := definition.nodes[index]:
            case n.Literal(text) if text:
                names[quoted(program.stand_ins.restore(text))] = None
            case n.Chars(pattern, min_count=least) if least:
                names[pattern if least == 1 else f"{least} of {pattern}"] = None
            case n.Label(name):
                names[name] = None
            case n.Regex(pattern, exclude):
                text = re.sub(r"\\(\W)", r"\1", pattern)
                shown = quoted(text) if escape(text) == pattern else f"/{pattern}/"
                names[shown + " but no excluded word" * bool(exclude)] = None
            case n.AnyOrder(children):
                pending += reversed(children[1:])
            case n.Any():
                names["any character"] = None
            case n.Start() | n.End():
                names[f"the {type(node).__name__.lower()} of input"] = None
            case n.Not(child):
                names[f"anything but {program.stand_ins.restore(printer.show(child))}"] = None
            case n.Sequence(children):
                needed = (
                    place
                    for place, child in enumerate(children)
                    if not program.first_sets.of(child).never_fails
                )
                pending += reversed(children[: next(needed, len(children)) + 1])
            case n.Until() | n.Behind():
                pass
            case _:
                pending += reversed(definition.inside(index))
    return tuple(names)
