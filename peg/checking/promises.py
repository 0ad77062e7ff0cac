"""Looks for a text on which a definition breaks one of the library's promises."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable, Iterator
from enum import StrEnum
from random import Random
from typing import Protocol, TypeAlias

from attrs import frozen

from peg.arena import Arena
from peg.checking.probes import Probe, Prober, chunkings, shrunk, trigger_pattern
from peg.definition.nodes import Definition
from peg.errors import Error
from peg.grammar import Grammar
from peg.parsing.stream import Close, Open, Text
from peg.parsing.tree import Node

_Event: TypeAlias = Open | Text | Close


class Promise(StrEnum):
    """The promises that `check` tests."""

    CHUNKING = "any chunking gives the same result"
    STREAMING = "what was streamed is never taken back"
    GRAMMAR = "the grammar accepts no more than the parser"
    SCHEMA = "what the grammar accepts satisfies its schema"
    TRIGGER = "a lazy grammar begins with a trigger"
    REQUEST = "the grammar keeps to the request"
    DATA = "a parser is the same after a round trip through JSON"
    FAITHFUL = "the grammar is faithful"


@frozen
class CounterExample:
    """A broken promise, as `check` returns it. Its `str` is a report for people."""

    promise: Promise
    text: str
    """The shortest text found that breaks the promise. It is empty where no text is needed."""
    detail: str

    def __str__(self) -> str:
        text = json.dumps(self.text, ensure_ascii=False)
        return f"broken promise: {self.promise}\ntext: {text}\n{self.detail}"


Judge: TypeAlias = Callable[[str], CounterExample | None]
"""Tests one text, and returns the promise that it breaks, if any."""


class Portable(Protocol):
    """An arena or a chat parser: something that gives a grammar and can be saved as JSON."""

    def grammar(self, lazy: bool = False) -> Grammar: ...

    def to_json(self) -> bytes: ...


def check(arena: Arena, *, samples: int = 200, seed: int = 0) -> CounterExample | None:
    """The shortest counter-example that a search finds, or `None`. Equal arguments give equal results.

    It draws `samples` texts from the grammar, and more from the lazy grammar if there are triggers. It
    splices markers, near-markers and what lookaheads match into them, and keeps what the grammar still
    accepts. Each text must match to its end: whole, in pieces, and with the arena reloaded from JSON.
    """
    if not isinstance(arena, Arena):
        raise Error(f"peg.check takes an Arena, as from p.build(parser), not {type(arena).__name__}")
    reloaded = Arena.from_json(arena.to_json())
    grammars = arena.grammar(), arena.grammar(lazy=True)
    found = search(grammars, arena.definition, (), lambda text: _judge(arena, reloaded, text), samples, seed)
    return found or changed_by_reloading(arena, reloaded)


def search(
    grammars: tuple[Grammar, Grammar],
    definition: Definition,
    stop: Iterable[str],
    judge: Judge,
    samples: int,
    seed: int,
) -> CounterExample | None:
    """Judges texts of a whole grammar and of its lazy one, shortest first, and shrinks the first to fail."""
    if not isinstance(samples, int) or samples < 1 or not isinstance(seed, int):
        raise Error(f"samples must be a positive integer and seed an integer, not {samples!r} and {seed!r}")
    whole, lazy = grammars
    rng = Random(seed)
    prober = Prober(definition, stop, rng)
    probes = prober.whole(whole, samples)
    if lazy.triggers:
        probes += prober.lazy(lazy, whole, samples // 4 + 1)
    found = _shortest(probes, judge)
    if lazy.triggers and not found:
        probes = [Probe(lazy.sample(rng), lazy.accepts) for _ in range(samples // 4 + 1)]
        found = _shortest(probes, lambda text: _untriggered(lazy, text))
    return found


def changed_by_reloading(original: Portable, reloaded: Portable) -> CounterExample | None:
    if original.to_json() != reloaded.to_json():
        return CounterExample(Promise.DATA, "", "reloaded, it writes another document")
    for lazy in (False, True):
        if original.grammar(lazy) != reloaded.grammar(lazy):
            return CounterExample(Promise.DATA, "", f"reloaded, it gives another {'lazy ' * lazy}grammar")
    return None


def _shortest(probes: list[Probe], judge: Judge) -> CounterExample | None:
    for probe in sorted(probes, key=lambda probe: len(probe.text)):
        if found := judge(probe.text):
            return _shrunk(found, probe, judge)
    return None


def _shrunk(found: CounterExample, probe: Probe, judge: Judge) -> CounterExample | None:
    def still_fails(text: str) -> bool:
        again = judge(text) if probe.allows(text) else None
        return again is not None and again.promise is found.promise

    return judge(shrunk(probe.text, still_fails))


def _untriggered(lazy: Grammar, text: str) -> CounterExample | None:
    """Judges whether a text of a lazy grammar begins with one of its triggers."""
    if not text or any(trigger_pattern(trigger).match(text) for trigger in lazy.triggers):
        return None
    return CounterExample(Promise.TRIGGER, text, f"the triggers are {[each.value for each in lazy.triggers]}")


def _judge(arena: Arena, reloaded: Arena, text: str) -> CounterExample | None:
    """Judges whether a text of the grammar parses, and does so alike in pieces and after reloading."""
    result = arena.parse(text)
    if not result.ok or result.end < len(text):
        detail = result.error or f"the parser stops after {result.end} of its {len(text)} characters"
        return CounterExample(Promise.GRAMMAR, text, detail)
    expected = _merged(_events_of(result.nodes, text))
    for pieces in chunkings(text):
        stream = arena.stream()
        events = _merged([*(event for piece in pieces for event in stream.feed(piece)), *stream.finish()])
        if not stream.ok or stream.end != result.end:
            detail = stream.error or f"it stops after {stream.end} characters"
            return CounterExample(Promise.CHUNKING, text, f"it matches whole, but as {pieces}: {detail}")
        if events != expected:
            detail = f"as {pieces} it gives {events}, but whole it gives {expected}"
            return CounterExample(Promise.STREAMING, text, detail)
    if (again := reloaded.parse(text)) != result:
        return CounterExample(Promise.DATA, text, f"it gives {result}, but reloaded it gives {again}")
    return None


def _events_of(nodes: list[Node], text: str) -> Iterator[_Event]:
    """The events that a stream should give for this tree."""
    position = depth = 0
    pending = [(node, True) for node in reversed(nodes)]
    while pending:
        node, opens = pending.pop()
        edge = node.start if opens else node.end
        if depth and edge > position:
            yield Text(text[position:edge])
        yield Open(node.tag) if opens else Close(node.tag)
        position, depth = edge, depth + (1 if opens else -1)
        if opens:
            pending += [(node, False), *((child, True) for child in reversed(node.children))]


def _merged(events: Iterable[_Event]) -> list[_Event]:
    """The events with neighbouring texts joined, so that they do not depend on the chunking."""
    merged: list[_Event] = []
    for event in events:
        if merged and isinstance(event, Text) and isinstance(last := merged[-1], Text):
            merged[-1] = Text(last.text + event.text)
        else:
            merged.append(event)
    return merged
