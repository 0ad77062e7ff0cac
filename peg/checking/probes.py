"""Makes texts that a grammar allows and a parser is likely to get wrong, and shrinks those that fail."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import islice
from random import Random
from typing import NamedTuple

from attrs import astuple

from peg.base.expressions import NEVER
from peg.definition import nodes as n
from peg.definition.regexes import languages
from peg.definition.stand_ins import StandIns
from peg.emit.regular import expression_as_read
from peg.errors import GrammarError
from peg.gbnf.from_automaton import rules_from
from peg.gbnf.ruleset import RuleSet
from peg.gbnf.sample import Sampler
from peg.gbnf.simplify import simplify
from peg.grammar import Grammar, Trigger

_SPLICES_TRIED = 8
_WORDS_TRIED = 2
_SAMPLES_OF_A_LOOKAHEAD = 20
_SAMPLES_FOR_PREFIXES = 40
_SHRINK_CHARACTERS = 20_000_000
_LOOKALIKES = ("true", "null", "None", "0", "-1.5", "[]", "{}", '"a"', "'a'", "\\", "\n", "\n\n", " ", "\t")


class Probe(NamedTuple):
    """A text to test, from a grammar."""

    text: str
    allows: Callable[[str], bool]
    """Says whether the same grammar allows some other text, such as a shrunk form of this one."""


def markers_of(definition: n.Definition) -> list[str]:
    """The fixed texts that a parser acts on: its literals, tokens, delimiters and quotes."""
    found: list[object] = []
    for node in definition.nodes:
        match node:
            case n.Literal(text) | n.Token(text):
                found.append(text)
            case n.Until(delimiters=texts) | n.Ac(delimiters=texts):
                found += texts
            case n.Schema(dialect=dialect):
                found += [quote.close for quote in dialect.quotes]
                found += astuple(dialect.arguments) if dialect.arguments else ()
    return sorted({text for text in found if isinstance(text, str) and text})


def looked_for(definition: n.Definition) -> list[str]:
    """Samples of what the lookaheads, delimiters and regexes match. The grammar may not hold them at all."""
    without_tokens, rng = StandIns({}).apply(definition), Random(0)
    texts: set[str] = set()
    for node in definition.nodes:
        rules = RuleSet()
        if isinstance(node, n.Regex):
            texts.update(node.exclude)
            root = rules_from(rules, languages(node).matched, "regex")
        elif isinstance(node, n.And | n.Not | n.Until) and node.child is not None:
            root = expression_as_read(without_tokens, node.child) or NEVER
        else:
            continue
        with suppress(GrammarError):  # It may match nothing.
            sampler = Sampler(simplify(rules.rules | {"root": root}))
            texts.update(sampler.sample(rng) for _ in range(_SAMPLES_OF_A_LOOKAHEAD))
    return sorted(texts - {""})


def trigger_pattern(trigger: Trigger) -> re.Pattern[str]:
    return re.compile(trigger.value if trigger.kind == "pattern" else re.escape(trigger.value))


class Prober:
    """Samples a grammar, splices troublesome text into the samples, and keeps those that stay valid."""

    def __init__(self, definition: n.Definition, stop: Iterable[str], rng: Random) -> None:
        self._rng = rng
        self._markers = [*markers_of(definition), *stop] or [*_LOOKALIKES]
        self._looked_for = looked_for(definition)

    def whole(self, grammar: Grammar, count: int) -> list[Probe]:
        return self._with_splices([grammar.sample(self._rng) for _ in range(count)], grammar.accepts)

    def lazy(self, lazy: Grammar, whole: Grammar, count: int) -> list[Probe]:
        """Texts of a lazy grammar, each after some free text that its trigger is known to follow."""
        prefixes = self._prefixes(lazy, whole)

        def allows(text: str) -> bool:
            return any(
                text.startswith(prefix)
                and trigger.match(text, len(prefix))
                and lazy.accepts(text[len(prefix) :])
                for trigger, prefix in prefixes.items()
            )

        samples = [lazy.sample(self._rng) for _ in range(count)]
        texts = [
            prefix + text for text in samples for trigger, prefix in prefixes.items() if trigger.match(text)
        ]
        return self._with_splices([*filter(allows, texts)], allows)

    def _prefixes(self, lazy: Grammar, whole: Grammar) -> dict[re.Pattern[str], str]:
        """For each trigger, a short text that precedes it in a sample of the whole grammar.

        Samples whose rest the lazy grammar accepts are preferred.
        """
        triggers = [*map(trigger_pattern, lazy.triggers)]
        agreed: dict[re.Pattern[str], str] = {}
        others: dict[re.Pattern[str], str] = {}
        for text in sorted((whole.sample(self._rng) for _ in range(_SAMPLES_FOR_PREFIXES)), key=len):
            if fired := [match for trigger in triggers if (match := trigger.search(text))]:
                first = min(fired, key=re.Match.start)
                prefixes = agreed if lazy.accepts(text[first.start() :]) else others
                prefixes.setdefault(first.re, text[: first.start()])
        return agreed or others

    def _with_splices(self, samples: list[str], allows: Callable[[str], bool]) -> list[Probe]:
        texts = dict.fromkeys(samples)
        for text in samples:
            for _ in range(_SPLICES_TRIED):
                if allows(spliced := self._spliced(text, self._rng.choice(samples))):
                    texts[spliced] = None
                    text = spliced if self._rng.random() < 0.3 else text
        for text in samples * _WORDS_TRIED if self._looked_for else ():
            start, end = self._rng.choice(
                [(0, len(text)), *(word.span() for word in re.finditer(r"\w+|\W", text))]
            )
            if allows(spliced := text[:start] + self._rng.choice(self._looked_for) + text[end:]):
                texts[spliced] = None
        return [Probe(text, allows) for text in texts]

    def _spliced(self, text: str, other: str) -> str:
        """The text with something inserted, often at a marker's edge, and sometimes in place of a part."""
        rng = self._rng
        edges = [0, len(text), *(edge for marker in self._some_markers() for edge in _edges(marker, text))]
        start = rng.choice(edges) if rng.random() < 0.5 else rng.randint(0, len(text))
        later = [edge for edge in edges if edge > start]
        end = min(later) if later and rng.random() < 0.25 else start
        return text[:start] + self._insertion(other) + text[end:]

    def _insertion(self, other: str) -> str:
        """Some markers, a misspelt marker, text like a value, or a part of the `other` sample, at random."""
        rng = self._rng
        marker = rng.choice(self._markers)
        place = rng.randrange(len(marker))
        match rng.randrange(6):
            case 0:
                return marker
            case 1:
                return rng.choice(("", "\n", " ")).join(self._some_markers()[: rng.randint(2, 3)])
            case 2:
                head, tail = marker[:place], marker[place:]
                return rng.choice((head, tail, marker[:-1], marker.strip(), head + marker, f"{head} {tail}"))
            case 3:
                return rng.choice(_LOOKALIKES)
        start = rng.choice([0, *_edges(marker, other)])
        return other[start : start + rng.choice((20, 60, 200, len(other)))]

    def _some_markers(self) -> list[str]:
        return self._rng.choices(self._markers, k=6)


def _edges(marker: str, text: str) -> Iterator[int]:
    """The start and the end of each occurrence of a marker."""
    start = text.find(marker)
    while start >= 0:
        yield from (start, start + len(marker))
        start = text.find(marker, start + len(marker))


def chunkings(text: str) -> list[list[str]]:
    """Two ways to split a text: into characters, and into uneven pieces that are the same on every run."""
    rng = Random(len(text))
    pieces, start = [], 0
    while start < len(text):
        pieces.append(text[start : (start := start + rng.choice((1, 2, 3, 4, 7, 16, 50)))])
    return [[*text], pieces]


def shrunk(text: str, still_fails: Callable[[str], bool]) -> str:
    """Removes stretches of the text for as long as it fails, within a fixed amount of work."""
    attempts = _SHRINK_CHARACTERS // (len(text) + 100)
    while True:
        for candidate in islice(_shorter(text), attempts):
            attempts -= 1
            if still_fails(candidate):
                text = candidate
                break
        else:
            return text


def _shorter(text: str) -> Iterator[str]:
    """Yields the text with one stretch removed: first halves, quarters and so on, and then any stretch."""
    length = len(text)
    for size in (length >> halvings for halvings in range(length.bit_length())):
        yield from (text[:start] + text[start + size :] for start in range(0, length, size))
    for size in range(length - 1, 1, -1):
        yield from (text[:start] + text[start + size :] for start in range(length - size + 1))
