"""Where the assistant's turn begins in a rendering, and what ends it."""

from __future__ import annotations

from bisect import bisect
from contextlib import suppress
from itertools import accumulate, takewhile

from attrs import frozen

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
    last_unit,
    names_reasoning,
    squeezed,
    units,
    without_prefix,
    words,
)


@frozen
class Beginning:
    lead_in: str
    """All that stands between the user's question and the reply."""
    header: str
    """The end of `lead_in` that belongs to the assistant's turn, or all of it if none does."""
    openings: tuple[str, ...]
    """What generation prompts write after the header, with reasoning switched one way or the other."""
    left_to_model: str = ""
    """The header, if the turn has it but the prompt does not."""

    def cut(self, ending: str) -> str:
        """The end of a turn, without the beginning of any turn after it."""
        if self.header == self.lead_in or not is_tag(first_unit(self.header)):
            return ending
        return ending.partition(words(self.header)[0])[0]


def find_beginning(prober: Prober) -> Beginning:
    turns = [prober.attempt(probe) for probe in (SAYS, CALLS, THINKS_AND_SAYS, THINKS_AND_CALLS)]
    turns = [turn for turn in turns if TEXT in turn or VALUES[0] in turn]
    unprompted, prompt = _prompts(prober, turns[0])
    lead_in = _without_reasoning(_shared_beginning(prompt, turns))
    plain = without_prefix(turns[0], lead_in)
    for thought in filter(None, [after(turn, lead_in + THOUGHT) for turn in turns]):
        if (
            first_unit(thought) == first_unit(plain)
            and after(plain, prompt.removeprefix(lead_in)) is not None
        ):
            lead_in = _without_last_unit(lead_in)  # Every reply has reasoning, so that is its marker.
            break
    if _has_trailer(prober):
        unprompted = "".join(words(unprompted)[:1])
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


def _shared_beginning(prompt: str, turns: list[str]) -> str:
    """As many whole units of the prompt as all the turns begin with, whitespace aside."""
    columns = zip(*map(squeezed, (prompt, *turns)), strict=False)
    shared, pieces = len([*takewhile(lambda column: len(set(column)) == 1, columns)]), units(prompt)
    lengths = [*accumulate(len(squeezed(piece)) for piece in pieces)]
    return "".join(pieces[: bisect(lengths, shared)])


def _has_trailer(prober: Prober) -> bool:
    """Whether the template writes something after the last turn that it does not write between two."""
    ending, continued = _endings(prober)
    return bool(continued) and after(continued, ending) is None


def _endings(prober: Prober) -> tuple[str, str]:
    """What follows content in the last turn, and in an earlier one."""
    return prober.turn(SAYS).partition(TEXT)[2], prober.attempt(SAYS, continued=True).partition(TEXT)[2]


def _without_last_unit(text: str) -> str:
    return "".join(units(text.rstrip())[:-1])


def _without_reasoning(lead_in: str) -> str:
    while names_reasoning(last := last_unit(lead_in)):
        lead_in = _without_last_unit(lead_in)
        if not is_tag(last) and lead_in.endswith(">"):
            lead_in = _without_last_unit(lead_in)
    return lead_in


def _header(lead_in: str, unprompted: str) -> str:
    header = lead_in.lstrip().removeprefix(common_prefix(lead_in.lstrip(), unprompted.lstrip())).lstrip()
    if not header and len(words(lead_in)) > 1:  # The template writes the header unasked.
        header = without_prefix(lead_in, words(lead_in)[0]).lstrip()
    return header or lead_in


def beginning_after_result(prober: Prober, usual: Beginning) -> Beginning | None:
    """`prober` answers a result. It is `None` if the template's turns do not go on from that prompt."""
    try:
        prompt = prober.prompt()
    except TemplateError:
        return None
    before, has_header, _ = prompt.rpartition(usual.header.strip() or "\0")
    lead_in = before + usual.header.lstrip() if has_header else _without_reasoning(prompt)
    says, calls = (after(prober.attempt(probe), lead_in) for probe in (SAYS, CALLS))
    if not says or not calls:
        return None
    is_left = not has_header and any(after(reply, usual.header) is not None for reply in (says, calls))
    left = usual.header.lstrip().rstrip("\n") if is_left else ""
    return Beginning(lead_in, usual.header, (after(prompt, lead_in) or "",), left)


def end_of_results(prober: Prober, header: str) -> list[str]:
    """Where no header follows a tool's result, the turn begins after the marker that ends that."""
    ending = prober.attempt(CALLS, continued=True).partition(FOLLOW_UP)[2]
    last = "".join(words(ending)[-1:])
    return [last] if is_tag(last) and header.strip() not in ending and not names_reasoning(last) else []


@frozen
class Ending:
    stop: str = ""
    """The marker at which the model's turn is over."""
    written: str = ""
    """What a probe's rendering holds from there on."""

    def removed(self, turn: str) -> str | None:
        """The turn without it, if it has it. A template may go on with a further turn, for the content."""
        if self.stop and self.written.count(self.stop) > 1:
            first = self.written[: self.written.index(self.stop, 1)]
            return turn.partition(first)[0] if first in turn else None
        written = self.written.rstrip()
        return turn.rstrip().removesuffix(written) if written and turn.rstrip().endswith(written) else None


def ending_of_content(prober: Prober, beginning: Beginning) -> Ending:
    opening = without_prefix(prober.turn(SAYS), beginning.lead_in).partition(TEXT)[0]
    ending, continued = _endings(prober)
    markers = words(beginning.cut(ending))
    if len(markers) > 1 and markers[-2] in continued:
        is_eos = markers[-1] == prober.variables["eos_token"] and markers[-2] in beginning.lead_in
        if is_eos or markers[-1] not in continued:
            markers.pop()  # It ends the whole conversation.
    if markers and not closes(last_unit(beginning.cut(ending)), opening):
        return _from(markers[-1], ending, beginning)
    return _open_ended(continued, ending, beginning)


def ending_of_calls(prober: Prober, beginning: Beginning, usual: Ending) -> Ending:
    opening, _, ending = without_prefix(prober.turn(CALLS), beginning.lead_in).rpartition(VALUES[1])
    if usual.stop and usual.stop in beginning.cut(ending):
        return _from(usual.stop, ending, beginning)
    last = last_unit(beginning.cut(ending))
    between = prober.attempt(Probe(calls=(CALL, OTHER_CALL))).partition(VALUES[1])[2].partition(NAMES[1])
    is_closer = closes(last, opening) or (between[1] and last in between[0])
    if usual.stop and usual.stop in usual.written and is_tag(last) and not is_closer:
        return _from(last, ending, beginning)
    return _open_ended(prober.attempt(CALLS, continued=True).partition(VALUES[1])[2], ending, beginning)


def _from(stop: str, ending: str, beginning: Beginning) -> Ending:
    return Ending(stop, ending[beginning.cut(ending).index(stop) :])


def _open_ended(continued: str, ending: str, beginning: Beginning) -> Ending:
    """A last turn has no end marker, so the stop is what the template writes first when another follows."""
    own = beginning.cut(ending)
    between = (after(continued.partition(FOLLOW_UP)[0], own) or "").strip() if FOLLOW_UP in continued else ""
    if is_tag(first_unit(between)):
        between = words(between)[0]
    return Ending(between if any(map(str.isalpha, between)) else "", ending.removeprefix(own))
