"""Parses a whole text, and makes a tree of the machine's marks."""

from __future__ import annotations

import re
import sys
from bisect import bisect

from peg.definition.nodes import SchemaCursor
from peg.definition.notation import quoted
from peg.errors import Error
from peg.parsing.fast.caches import Caches
from peg.parsing.instructions import Marks
from peg.parsing.machine import Machine, ParseStatus
from peg.parsing.tree import Node, Result

_INDENTS = _SHOWN = 40


def parse(caches: Caches, cursor: SchemaCursor, text: str, partial: bool) -> Result:
    program, text = caches.program, checked_input(text)
    if not (partial or program.logs_rules) and (marks := caches.match_whole(text, cursor, sys.maxsize)):
        return Result(True, marks[-1][0], _tree(text, marks))
    machine = Machine(program, cursor)
    _, _, marks, _ = machine.feed(text, final=not partial)
    trace = _trace(text, machine.rule_log) if program.logs_rules else ""
    if machine.status is ParseStatus.FAILED:
        return Result(False, machine.end, [], machine.failure(), trace=trace)
    matched = machine.status is ParseStatus.MATCHED
    return Result(matched, machine.end, _tree(text, marks), incomplete=not matched, trace=trace)


def _trace(text: str, steps: list[tuple[str, int, int]]) -> str:
    """The machine's log of rules as lines for people: where each was tried, and what it matched."""
    lines: list[list[str]] = []
    latest: dict[int, tuple[int, list[str]]] = {}  # The rule last entered at each depth.
    starts = [0, *(found.end() for found in re.finditer("\n", text))]
    for rule, position, depth in steps:
        if rule:
            line = bisect(starts, position)
            place = f"{line}:{position - starts[line - 1] + 1}"
            lines.append([f"{place:<6} {'  ' * min(depth - 1, _INDENTS)}{rule}", "no match"])
            latest[depth] = position, lines[-1]
        else:
            start, shown = latest[depth]
            shown[1] = quoted(text[start : min(position, start + _SHOWN)]) + "..." * (
                position > start + _SHOWN
            )
    return "\n".join(map(": ".join, lines))


def checked_input(text: str) -> str:
    if not isinstance(text, str):
        raise Error(f"the input must be a str, not {type(text).__name__}")
    return text


def _tree(text: str, marks: Marks) -> list[Node]:
    end = marks[-1][0]
    path = [Node("", 0, end, text)]
    for pos, mark in marks:
        if mark:
            node = Node(mark, pos, end, text)
            path[-1].children.append(node)
            path.append(node)
        elif mark is not None:
            path.pop().end = pos
    return path[0].children
