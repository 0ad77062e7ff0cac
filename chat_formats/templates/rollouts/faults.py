"""Finds the faults of a template that would harm a model that is fine-tuned on its renderings."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from attrs import evolve

from chat_formats.starts import reasoning_pairs
from chat_formats.templates.derive.diff import (
    common_prefix,
    first_unit,
    is_tag,
    last_unit,
    without_whitespace,
)
from chat_formats.templates.format import TemplateFormat
from chat_formats.templates.render.habits import Habits
from chat_formats.templates.render.samples import THOUGHT, WORDS
from chat_formats.templates.rollouts.endings import stop_pattern

_NAMES_BOS = re.compile(r"<s>|bos|(begin|start).?of.?(text|sentence)", re.IGNORECASE)
_REST_OF_HEADER = re.compile(r"\s*\n\s*|.*(assistant|model|bot).*", re.IGNORECASE | re.DOTALL)
"""Matches text before an answer that belongs to the turn's header: a line break, or the name of the role."""
_SHOWN_CHARACTERS = 50


class Finding(NamedTuple):
    text: str
    is_fault: bool = True
    """If false, it is only a note: the template needs no change, but a trainer must allow for it."""

    def __str__(self) -> str:
        return f"{'fault' if self.is_fault else 'note'}: {self.text}"


def findings(chat_format: TemplateFormat) -> list[Finding]:
    """The most serious finding of each check. A difference in reasoning alone is only a note."""
    checks = _Checks(chat_format)
    kinds = (checks.doubled_bos(), checks.header(), checks.end_of_turn(), checks.history())
    return [max(found, key=lambda it: it.is_fault) for kind in kinds if (found := [*kind])]


class _Checks:
    def __init__(self, chat_format: TemplateFormat) -> None:
        known, self._adds_bos = chat_format._known, chat_format._source.adds_bos
        self._has_calls = chat_format.has_calls
        habits = known.habits_with_tools if self._has_calls else known.habits
        # A token that was not given is empty. It gets a dummy text, so that it shows in a rendering.
        tokens = {name: habits.variables.get(name) or f"<|{name}|>" for name in ("bos_token", "eos_token")}
        self._habits: Habits = evolve(habits, variables=habits.variables | tokens)
        self._bos, self._stops = tokens["bos_token"], stop_pattern((*chat_format.stop, tokens["eos_token"]))
        self._replies = {"an answer": "assistant"} | ({"a call": "call"} if self._has_calls else {})
        """The sample turn for each kind of reply, by the words with which a finding names that kind."""
        pairs = reasoning_pairs(chat_format.outline)
        self._reasoning_texts = [*(without_whitespace(marker) for pair in pairs for marker in pair), THOUGHT]

    def doubled_bos(self) -> Iterator[Finding]:
        for turns in ("user", "system user"):
            first = self._first_token(prompt := self._habits.prompt(turns))
            second = self._first_token(prompt.lstrip().removeprefix(first))
            are_bos = all(token == self._bos or _NAMES_BOS.search(token) for token in (first, second))
            if first and (are_bos or first == second):
                yield Finding(f"the BOS is doubled: a prompt begins with {first!r} and {second!r}")
            elif first == self._bos and self._adds_bos:
                why = f"the template writes {first!r}, so tokenize with add_special_tokens=False"
                yield Finding(f"the BOS may be doubled, as the tokenizer adds one: {why}", is_fault=False)

    def header(self) -> Iterator[Finding]:
        """A turn must begin with the generation prompt, or training and inference would differ."""
        for before in ("user", "user call result") if self._has_calls else ("user",):
            prompt = self._habits.prompt(before)
            history = prompt[: max(map(prompt.rfind, WORDS)) + len(WORDS[0])]
            for about, reply in self._replies.items():
                turns = [self._rendering(f"{before} {kind}{reply}") for kind in ("", "thought+")]
                if turns[0].startswith(history) and not any(turn.startswith(prompt) for turn in turns):
                    what = f"the generation prompt differs from the header of {about}"
                    yield self._difference(what, ("the prompt", prompt), ("the turn", turns[0]))
        prompt, turn = self._habits.prompt("user"), self._rendering("user assistant").partition(WORDS[1])[0]
        if turn.startswith(prompt) and (lacking := _REST_OF_HEADER.fullmatch(turn, len(prompt))):
            yield Finding(
                f"the generation prompt differs from the header of an answer: it lacks {lacking[0]!r}"
            )

    def end_of_turn(self) -> Iterator[Finding]:
        """A last turn must end in a stop string, or else in the token that ends a user's turn."""
        after_user = self._first_token(self._rendering("user").partition(WORDS[0])[2])
        for about, reply in self._replies.items():
            _, is_shown, ending = self._rendering(f"user {reply}").rpartition(WORDS[1])
            if is_shown and not self._stops.search(ending) and not (after_user and after_user in ending):
                yield Finding(
                    f"a last turn with {about} has no end token, so the model does not learn to stop"
                    f"\n  it ends in {_quoted(WORDS[1] + ending)}"
                )

    def history(self) -> Iterator[Finding]:
        """Adding a message must not change the earlier turns, which the model wrote and is trained on."""
        chats = ["system user {}assistant user", "user assistant user {}assistant user"]
        if self._has_calls:
            chats += [
                "user {}call result",
                "user {}call result assistant",
                "user {}call result assistant user",
            ]
        for turns in (chat.format(kind).split() for kind in ("", "thought+") for chat in chats):
            earlier, later = self._to_last_stop(" ".join(turns[:-1])), self._habits.prompt(" ".join(turns))
            if earlier and later and not later.startswith(earlier):
                what = f"the history changes as it grows, with the next {turns[-1]} turn"
                yield self._difference(what, ("at first it", earlier), ("then it", later))

    def _first_token(self, text: str) -> str:
        """The special token with which the text begins, if it does."""
        if text.lstrip().startswith(self._bos):
            return self._bos
        return unit if is_tag(unit := first_unit(text)) else ""

    def _rendering(self, turns: str) -> str:
        return self._habits.prompt(turns, add_generation_prompt=False)

    def _to_last_stop(self, turns: str) -> str:
        """The rendering up to the end of its last turn. The model does not write what follows that."""
        text = self._rendering(turns)
        stop = self._stops.search(text, max(map(text.rfind, WORDS)))
        return text[: stop.end()] if stop else text.rstrip()

    def _difference(self, what: str, earlier: tuple[str, str], later: tuple[str, str]) -> Finding:
        """The finding that the `later` text does not begin with the `earlier`. Each comes after its name."""
        texts = earlier[1], later[1]
        shared = common_prefix(*texts).rstrip()
        start = len(shared) - len(last_unit(shared))
        one, other = (f"{name} has {_quoted(text[start:])}" for name, text in (earlier, later))
        bare = [self._without_reasoning(text[start:]) for text in texts]
        has_reasoning = bare != [without_whitespace(text[start:]) for text in texts]
        is_of_reasoning = has_reasoning and bare[1].startswith(bare[0])
        return Finding(
            f"{what}{', in its reasoning' * is_of_reasoning}\n  {one}, and {other}", not is_of_reasoning
        )

    def _without_reasoning(self, text: str) -> str:
        text = without_whitespace(text)
        for marker in self._reasoning_texts:
            text = text.replace(marker, "")
        return text


def _quoted(text: str) -> str:
    """The start of a text for a finding, with dots in place of the sample's words."""
    return repr(re.sub("|".join([*WORDS, re.escape(THOUGHT)]), "...", text)[:_SHOWN_CHARACTERS])
