"""Where the assistant's turn begins in a rendering, and what ends it."""

from __future__ import annotations

from contextlib import suppress

from attrs import frozen

from chat_formats.syntax.markers import words
from chat_formats.templates.errors import TemplateError
from chat_formats.templates.inputs import switches
from chat_formats.templates.probes import (
    CALL,
    CALLS,
    FOLLOW_UP,
    NAMES,
    OTHER_CALL,
    SAYS,
    TEXT,
    THINKS_AND_CALLS,
    THINKS_AND_SAYS,
    THOUGHT,
    VALUES,
    Probe,
    Prober,
)
from chat_formats.templates.texts import (
    after,
    closes,
    common_prefix,
    first_unit,
    is_tag,
    names_reasoning,
    units,
    without_prefix,
)


@frozen
class Beginning:
    lead_in: str
    """All that stands between the user's question and the reply."""
    header: str
    """The end of `lead_in` that belongs to the assistant's turn, or all of it if none does."""
    openings: tuple[str, ...]
    """What generation prompts write after the header, with reasoning switched one way or the other."""

    def cut(self, ending: str) -> str:
        """The end of a turn, without the beginning of any turn after it."""
        if self.header == self.lead_in or not is_tag(first_unit(self.header)):
            return ending
        return ending.partition(words(self.header)[0])[0]


def find_beginning(prober: Prober) -> Beginning:
    turns = [prober.attempt(probe) for probe in (SAYS, CALLS, THINKS_AND_SAYS, THINKS_AND_CALLS)]
    turns = [turn for turn in turns if TEXT in turn or VALUES[0] in turn]
    unprompted, prompt = _prompts(prober, turns[0])
    pieces = units(prompt)
    while any(after(turn, "".join(pieces)) is None for turn in turns):
        pieces.pop()
    lead_in = _without_reasoning("".join(pieces))
    if lead_in == prompt and any(
        without_prefix(turn, lead_in).lstrip().startswith(THOUGHT) for turn in turns
    ):
        lead_in = _without_last_unit(lead_in)  # Every reply reasons, so the prompt holds its marker.
    header = _header(lead_in, unprompted)
    prompts = [prompt]
    for variables in switches(prober.template):
        with suppress(TemplateError):
            prompts.append(prober.prompt(**variables))
    marker = header.rstrip()
    openings = [text.rpartition(marker)[2] for text in prompts if marker and marker in text]
    return Beginning(lead_in, header, tuple(openings))


def _prompts(prober: Prober, turn: str) -> tuple[str, str]:
    """Without and with the generation prompt, and without instructions that follow whichever turn is last."""
    unprompted, prompt = prober.prompt(generation=False), prober.prompt()
    added = after(prompt, unprompted)
    if added and added.strip() and after(turn, unprompted) is None:
        user_end, found, _ = turn.partition(TEXT)[0].rpartition(words(added)[0])
        if found:
            return user_end, user_end + added.lstrip()
    return unprompted, prompt


def _without_last_unit(text: str) -> str:
    return "".join(units(text.rstrip())[:-1])


def _without_reasoning(lead_in: str) -> str:
    while names_reasoning(last := "".join(units(lead_in.rstrip())[-1:])):
        lead_in = _without_last_unit(lead_in)
        if not is_tag(last) and lead_in.endswith(">"):
            lead_in = _without_last_unit(lead_in)
    return lead_in


def _header(lead_in: str, unprompted: str) -> str:
    header = lead_in.removeprefix(common_prefix(lead_in, unprompted)).lstrip()
    if not header and len(words(lead_in)) > 1:  # The template writes the header unasked.
        header = without_prefix(lead_in, words(lead_in)[0]).lstrip()
    return header or lead_in


def header_after_results(prober: Prober, header: str) -> list[str]:
    """Where there is no generation prompt, the turn begins after the marker that ends a tool's result."""
    ending = prober.attempt(CALLS, continued=True).partition(FOLLOW_UP)[2]
    last = "".join(words(ending)[-1:])
    return [last] if is_tag(last) and header.strip() not in ending and not names_reasoning(last) else []


@frozen
class Ending:
    stop: str = ""
    """The marker at which the model's turn is over."""
    written: str = ""
    """What a probe's rendering holds from there on."""


def ending_of_content(prober: Prober, beginning: Beginning) -> Ending:
    opening, _, ending = without_prefix(prober.turn(SAYS), beginning.lead_in).partition(TEXT)
    markers = words(beginning.cut(ending))
    if len(markers) > 1 and markers[-1] == prober.variables["eos_token"] and markers[-2] in beginning.lead_in:
        markers.pop()  # It ends the whole conversation.
    if markers and not closes(markers[-1], opening):
        return _from(markers[-1], ending, beginning)
    return _open_ended(prober.attempt(SAYS, continued=True).partition(TEXT)[2], ending, beginning)


def ending_of_calls(prober: Prober, beginning: Beginning, usual: Ending) -> Ending:
    opening, _, ending = without_prefix(prober.turn(CALLS), beginning.lead_in).rpartition(VALUES[1])
    if usual.stop and usual.stop in beginning.cut(ending):
        return _from(usual.stop, ending, beginning)
    last = "".join(words(beginning.cut(ending))[-1:])
    between = prober.attempt(Probe(calls=(CALL, OTHER_CALL))).partition(VALUES[1])[2].partition(NAMES[1])
    is_closer = closes(last, opening) or (between[1] and last in between[0])
    if usual.stop and usual.stop in usual.written and is_tag(last) and not is_closer:
        return _from(last, ending, beginning)
    return _open_ended(prober.attempt(CALLS, continued=True).partition(VALUES[1])[2], ending, beginning)


def _from(stop: str, ending: str, beginning: Beginning) -> Ending:
    return Ending(stop, ending[beginning.cut(ending).rindex(stop) :])


def _open_ended(continued: str, ending: str, beginning: Beginning) -> Ending:
    """A last turn has no end marker, so the stop is what the template writes first when another follows."""
    own = beginning.cut(ending)
    between = (after(continued.partition(FOLLOW_UP)[0], own) or "").strip() if FOLLOW_UP in continued else ""
    if is_tag(first_unit(between)):
        between = words(between)[0]
    return Ending(between if any(map(str.isalpha, between)) else "", ending.removeprefix(own))
