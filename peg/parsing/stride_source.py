"""The code of one stride: Python lines, and for each place that they start from, one regex of its tests."""

from __future__ import annotations

import re
from collections.abc import Callable
from itertools import count
from typing import Any

_NAME = re.compile(r"\b[cv]\d+\b")


class Source:
    """Values enter the code by name, so no text of a user's is code."""

    def __init__(self, **arguments: object) -> None:
        self._header = f"def stride({', '.join(arguments)}):"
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
        """Its outcome now, which it must have in every input."""
        holds = bool(self.value(condition))
        if (guard := f"if {'not ' * holds}({condition}): return") not in self._lines:
            self.write(guard)
        return holds

    def write(self, line: str | Callable[[], list[str]]) -> None:
        self._lines.append(line)

    def function(self) -> Any:
        lines = [line for item in self._lines for line in ([item] if isinstance(item, str) else item())]
        code = "\n    ".join([self._header, *lines])
        constants = {name: self._values[name] for name in _NAME.findall(code) if name[0] == "c"}
        exec(code, constants)
        return constants.pop("stride")


class Position:
    """A place in the input. The tests on the text after it, and after the places they reach, are a tree."""

    def __init__(self, source: Source, value: int, expression: str = "") -> None:
        """With an `expression`, it is a root."""
        self._source, self.value, self._expression = source, value, expression
        self._assertions: list[str] = []
        self._matches: dict[str, Match] = {}
        if expression:
            source.write(self._lines)

    def __str__(self) -> str:
        """Its expression. Asking for one gives it a group in its root's regex."""
        self._expression = self._expression or self._source.name(self.value)
        return self._expression

    def require(self, assertion: str) -> None:
        self._assertions += [assertion] * (assertion not in self._assertions)

    def match(self, regex: re.Pattern[str], text: str) -> Match | None:
        """Its outcome now, which it must have in every input."""
        if not (found := regex.match(text, self.value)):
            self._matches.setdefault(regex.pattern, Match(self._source, regex, None))
            return None
        return self._matches.setdefault(regex.pattern, Match(self._source, regex, found))

    def _lines(self) -> list[str]:
        groups: list[list[tuple[str, str]]] = []
        if not (pattern := self._pattern(groups)):
            return []
        reads = (f"{name} = m.{how}({at})" for at, group in enumerate(groups, 1) for how, name in group)
        match = self._source.constant(re.compile(pattern).match)
        return [f"if not (m := {match}(text, {self})): return", *reads]

    def _pattern(self, groups: list[list[tuple[str, str]]]) -> str:
        """Adds, for each group, what is read from it and under which name."""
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


class Match:
    def __init__(self, source: Source, regex: re.Pattern[str], found: re.Match[str] | None) -> None:
        self._source, self._found = source, found
        self.groups: list[dict[str, str]] = [{} for _ in range(regex.groups)]
        self.end = found and Position(source, found.end())

    def read(self, how: str, group: int) -> str:
        """The name of a group's `start`, `end` or `group`."""
        return self.groups[group - 1].setdefault(how, self._source.name(getattr(self._found, how)(group)))
