"""A position in the text of a pattern."""

import re

from peg.errors import Error


class UnsupportedPattern(Error):
    """A pattern is not well formed, or asks for what an automaton cannot do."""


class Scanner:
    def __init__(self, text: str) -> None:
        self.text = text
        self.position = 0

    def peek(self) -> str:
        """The next character, or nothing at the end."""
        return self.text[self.position : self.position + 1]

    def next(self) -> str:
        if not (character := self.peek()):
            raise self.error("it ends too soon")
        self.position += 1
        return character

    def take(self, literal: str) -> bool:
        if found := self.text.startswith(literal, self.position):
            self.position += len(literal)
        return found

    def match(self, expression: str) -> re.Match[str] | None:
        if found := re.compile(expression).match(self.text, self.position):
            self.position = found.end()
        return found

    def error(self, reason: str) -> UnsupportedPattern:
        return UnsupportedPattern(f"{reason}, at character {self.position} of the pattern")
