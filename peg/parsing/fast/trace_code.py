"""The source code of one trace.

The tests that a trace makes on neighbouring text are joined into one regex. A trace that saw `<a>`, then
no `<b>`, and then a tagged number, begins like this:

    if not (v3 := c1(text, pos)): return  # `c1` is the `match` of (?><a>)(?!<b>)(?>([0-9]+))
    v2 = v3.start(1)
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from itertools import count, filterfalse
from typing import Any

_NAME = re.compile(r"\b[cv]\d+\b")
_ASSIGNED = re.compile(r"v\d+(?= = )")


class TraceCode:
    """Lines of Python, each of which is also run on the input that is being recorded.

    Values enter the code by name, so a user's text never becomes code. The finished function keeps the
    constants (`c0`, `c1`, …), which come from the program, and no variable (`v0`, `v1`, …).
    """

    def __init__(self, **arguments: object) -> None:
        self._header = f"def trace({', '.join(arguments)}):"
        self._lines: list[str | Callable[[], list[str]]] = []
        self._values = arguments
        self._names: dict[object, str] = {}
        self._numbers = count()

    def name(self, value: object, kind: str = "v") -> str:
        """A new name, which has this value in the input that is being recorded."""
        name = f"{kind}{next(self._numbers)}"
        self._values[name] = value
        return name

    def constant(self, value: object) -> str:
        if id(value) not in self._names:
            self._names[id(value)] = self.name(value, "c")
        return self._names[id(value)]

    def variable(self, expression: str) -> str:
        if expression not in self._names:
            self._names[expression] = self.name(self.value(expression))
            self.write(f"{self._names[expression]} = {expression}")
        return self._names[expression]

    def value(self, expression: str) -> Any:
        return eval(expression, {"__builtins__": {"len": len}}, self._values)

    def test(self, condition: str) -> bool:
        """Evaluate a condition, and add a guard that it comes out the same for any later input."""
        holds = bool(self.value(condition))
        if (guard := f"if {'not ' * holds}({condition}): return") not in self._lines:
            self.write(guard)
        return holds

    def write(self, line: str | Callable[[], list[str]]) -> None:
        """Add a line, or a function that gives some lines once the recording is over."""
        self._lines.append(line)

    def function(self) -> Any:
        lines = [line for item in self._lines for line in ([item] if isinstance(item, str) else item())]
        code = "\n    ".join([self._header, *_on_demand(lines)])
        constants = {name: self._values[name] for name in _NAME.findall(code) if name[0] == "c"}
        exec(code, constants)
        return constants.pop("trace")


def _on_demand(lines: list[str]) -> Iterator[str]:
    """The lines, with each variable set just before it is read, so that a guard that fails costs little."""
    unset = {found[0]: line for line in lines if (found := _ASSIGNED.match(line))}

    def with_inputs(line: str) -> Iterator[str]:
        for name in _NAME.findall(line):
            if name in unset:
                yield from with_inputs(unset.pop(name))
        yield line

    for line in filterfalse(_ASSIGNED.match, lines):
        yield from with_inputs(line)


class Position:
    """A place in the input, with the regexes that were tried there.

    Each match leads to another position, so they form a tree. Its root writes the whole tree as one regex.
    """

    def __init__(self, code: TraceCode, value: int, expression: str = "") -> None:
        """`value` is the position in the recorded input. A root has the `expression` that gives it in any."""
        self._code, self.value, self._expression = code, value, expression
        self._assertions: list[str] = []
        self._matches: dict[str, TracedMatch] = {}
        if expression:
            code.write(self._lines)

    def __str__(self) -> str:
        """The position as an expression. Unless it is a root, that takes a group in the root's regex."""
        self._expression = self._expression or self._code.name(self.value)
        return self._expression

    def require(self, assertion: str) -> None:
        """Add a lookahead that must hold here."""
        if assertion not in self._assertions:
            self._assertions.append(assertion)

    def match(self, regex: re.Pattern[str], text: str) -> TracedMatch | None:
        """Try a regex here, and require that it matches, or fails, for any later input too."""
        if not (found := regex.match(text, self.value)):
            self._matches.setdefault(regex.pattern, TracedMatch(self._code, regex, None))
            return None
        return self._matches.setdefault(regex.pattern, TracedMatch(self._code, regex, found))

    def _lines(self) -> list[str]:
        groups: list[list[tuple[str, str]]] = []
        if not (pattern := self._pattern(groups)):
            return []
        found, match = self._code.name(None), self._code.constant(re.compile(pattern).match)
        reads = (f"{name} = {found}.{how}({at})" for at, group in enumerate(groups, 1) for how, name in group)
        return [f"if not ({found} := {match}(text, {self})): return", *reads]

    def _pattern(self, groups: list[list[tuple[str, str]]]) -> str:
        """The regex of all tests from here on. `groups` gets what the trace reads from each group."""
        pattern = "".join(self._assertions)
        for place, (regex, match) in enumerate(self._matches.items(), 1):
            groups += ([*group.items()] for group in match.groups)
            if not match.end:
                pattern += f"(?!{regex})"
                continue
            inner = f"(?>{regex})"
            if match.end._expression:
                inner += "()"
                groups.append([("end", match.end._expression)])
            inner += match.end._pattern(groups)
            pattern += inner if place == len(self._matches) else f"(?={inner})"
        return pattern


class TracedMatch:
    """The outcome of one regex. `end` is where it ended, or `None` if it failed."""

    def __init__(self, code: TraceCode, regex: re.Pattern[str], found: re.Match[str] | None) -> None:
        self._code, self._found = code, found
        self.groups: list[dict[str, str]] = [{} for _ in range(regex.groups)]
        self.end = found and Position(code, found.end())

    def read(self, how: str, group: int) -> str:
        """The name of a variable with a group's `start`, `end` or text, which `how` gives as `"group"`."""
        return self.groups[group - 1].setdefault(how, self._code.name(getattr(self._found, how)(group)))
