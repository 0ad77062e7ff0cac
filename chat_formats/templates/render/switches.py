"""Translates `enable_thinking` and `reasoning_effort` to the variables and the values that a template reads.

Its text suggests the names, and a variable counts if it changes the prompt for a short question.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any

from attrs import field, frozen

from chat_formats.tools import Json

Ask = Callable[[Json], str]
"""The prompt for a short question under these variables, or an empty text if the template refuses them."""

SWITCHES = _THINKING, _EFFORT = "enable_thinking", "reasoning_effort"
_LEVELS = ("none", "minimal", "low", "medium", "high", "xhigh", "max")
_USUAL_LEVELS = ("low", "medium", "high")
_ON = ("enabled", "on", "thinking", "think")
_OFF = ("none", "no_think", "disabled", "off", "chat")
_COMMANDS = ("/no_think", "/think")
_UNKNOWN = "zqunknown"

_NAME = re.compile(r"""(?<![\w.'"/<])\w*(?:think|reason|effort)\w*""")
_MOST_NAMES = 24
_NOT_A_SWITCH = re.compile("content|text|token|prompt|preserve|keep|clear|drop|truncate|history")
_IS_EFFORT = re.compile("effort|strength|level")
_IS_NEGATIVE = re.compile("^(disable|skip|no)")


@frozen
class Switches:
    """How a template is told whether to think, and how hard."""

    on: Json = field(factory=dict)
    off: Json = field(factory=dict)
    """The variables that turn thinking on, and off. Both are empty if it has no such switch."""
    effort: str = _EFFORT
    efforts: dict[str, str] = field(factory=dict)
    """The levels that it has, each with its own word for it."""
    thinks_by_default: bool = True
    commands: tuple[str, str] = ("", "")
    """The words in a message that turn thinking off, and on, in a template that has no variable for it."""

    def command(self, variables: Json) -> str:
        thinks = _thinks(variables)
        return "" if thinks is None else self.commands[thinks]

    def translated(self, variables: Json) -> Json:
        """The variables with the template's own added. Any of those that the caller set stays as it is."""
        variables = {name: it for name, it in variables.items() if it is not None or name not in SWITCHES}
        effort, thinks = variables.get(_EFFORT), _thinks(variables)
        own = {} if thinks is None else self.on if thinks else self.off
        if thinks is False and not self.off:
            effort = "none"
        elif thinks and effort is None and not self.thinks_by_default:
            effort = "medium"
        if effort in _LEVELS and self.efforts:
            effort = self._nearest(effort)
            variables = {self.effort: effort} | variables | {_EFFORT: effort}
        return own | variables

    def _nearest(self, wanted: str) -> str:
        """Of two that are as near, it is the higher."""
        place = _LEVELS.index
        return self.efforts[min(self.efforts, key=lambda it: (abs(place(it) - place(wanted)), -place(it)))]


def _thinks(variables: Json) -> bool | None:
    if (thinks := variables.get(_THINKING)) is not None:
        return bool(thinks)
    return effort != "none" if (effort := variables.get(_EFFORT)) in _LEVELS else None


def find_switches(text: str, ask: Ask) -> Switches:
    """`text` is the template's own."""
    found = sorted(dict.fromkeys(_NAME.findall(text)), key=lambda name: name not in SWITCHES)
    names = [name for name in found if not _NOT_A_SWITCH.search(name)][:_MOST_NAMES]
    quoted = set(re.findall(r"""(?<=['"])\w+(?=['"])""", text))
    on, off = next(_toggles([it for it in names if not _IS_EFFORT.search(it)], quoted, ask), ({}, {}))
    for name in filter(_IS_EFFORT.search, names):
        if efforts := _efforts(_Variable(name, quoted, lambda more: ask(on | more))):
            thinks = bool(off) or "none" not in efforts or ask({}) != ask({name: efforts["none"]})
            return Switches(on, off, name, efforts, thinks)
    has_commands = not off and all(command in text for command in _COMMANDS)
    return Switches(on, off, commands=_COMMANDS if has_commands else ("", ""))


class _Variable:
    """Tries values of one variable. `quoted` has the words that the template's text holds as strings."""

    def __init__(self, name: str, quoted: set[str], ask: Ask) -> None:
        self.quoted = quoted
        self.prompt: Callable[[Any], str] = cache(lambda value: ask({name: value}))

    def knows(self, word: str) -> bool:
        """Whether the template takes this word, and does not treat it as it treats any."""
        as_any = self.prompt(_UNKNOWN).replace(_UNKNOWN, word)
        return word in self.quoted and self.prompt(word) not in ("", as_any)


def _toggles(names: list[str], quoted: set[str], ask: Ask) -> Iterator[tuple[Json, Json]]:
    for name in names:
        variable = _Variable(name, quoted, ask)
        if "budget" in name:
            on: Json = {}
            off: Json = {name: 0}
        else:
            is_on = not _IS_NEGATIVE.search(name)
            on = {name: next(filter(variable.knows, _ON), is_on)}
            off = {name: next(filter(variable.knows, _OFF), not is_on)}
        thinking, not_thinking = ask(on), ask(off)
        is_printed = thinking.replace("True", "False") == not_thinking.replace("True", "False")
        if thinking and not_thinking and not is_printed:
            yield on, off


def _efforts(variable: _Variable) -> dict[str, str]:
    """The levels that a variable has, each with its word."""
    efforts = {level: level for level in _LEVELS[1:] if variable.knows(level)}
    if off := next(filter(variable.knows, _OFF), None):
        efforts["none"] = off
    for_any_word = variable.prompt(_UNKNOWN)
    is_printed = _UNKNOWN in for_any_word
    if is_printed or (for_any_word and efforts):
        # The template also takes unknown words, by printing them or by falling back to a default. So offer
        # the other levels that its text names, and the usual ones if it prints the word or names none.
        named = [level for level in _LEVELS[1:] if level in variable.quoted and level not in efforts]
        usual = _USUAL_LEVELS if is_printed or not named else ()
        efforts |= {level: level for level in (*named, *usual)}
    return efforts
