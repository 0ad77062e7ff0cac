r"""Cuts out of a rendering the reply, which is the part that the model itself would have written.

For a ChatML template, the rendering that follows the user's question divides like this:

    before_reply   <|im_end|>\n<|im_start|>assistant\n
    its header                 <|im_start|>assistant\n
    the reply      Zqtext
    the ending     <|im_end|>\n
"""

from __future__ import annotations

import re
from bisect import bisect
from contextlib import suppress
from itertools import accumulate, takewhile

from attrs import evolve, frozen

from chat_formats.syntax import Reasoning
from chat_formats.templates.derive.diff import (
    after,
    closes,
    common_prefix,
    first_unit,
    is_tag,
    last_unit,
    names_reasoning,
    units,
    without_prefix,
    without_whitespace,
    words,
)
from chat_formats.templates.derive.inputs import reasoning_switches
from chat_formats.templates.derive.probes import (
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
from chat_formats.templates.errors import TemplateError

_FROM_NUMBER = re.compile(r"\s*\b\d+\b.*", re.DOTALL)
"""Matches a header from its number on. That is another in each turn, as in `[Round 2]`."""

# Where a turn starts


@frozen
class TurnStart:
    """How the assistant's turn starts."""

    before_reply: str
    """All that stands between the user's question and the reply."""
    header: str
    """The end of `before_reply` that belongs to the assistant's turn. If none does, it is all of it."""
    openings: tuple[str, ...]
    """What generation prompts write after the header, such as `<think>`, under each switch for reasoning."""
    left_to_model: str = ""
    """The header, if the turn has it but the prompt does not, so that the model must write it."""

    def before_next_turn(self, ending: str) -> str:
        """Cuts the end of a turn off at the header of a next turn, if the template has begun one."""
        if self.header == self.before_reply or not is_tag(first_unit(self.header)):
            return ending
        return ending.partition(words(self.header)[0])[0]


def find_turn_start(prober: Prober) -> TurnStart:
    """Takes the text that the prompt shares with all kinds of turns, less any marker of reasoning."""
    turns = [prober.attempt(probe) for probe in (SAYS, CALLS, THINKS_AND_SAYS, THINKS_AND_CALLS)]
    turns = [turn for turn in turns if TEXT in turn or VALUES[0] in turn]
    unprompted, prompt = _prompts(prober, turns[0])
    before_reply = _without_reasoning(_shared_prefix(prompt, turns))
    if _ends_in_reasoning_opener(before_reply, prompt, turns):
        before_reply = _without_last_unit(before_reply)
    if _has_trailer(prober):
        unprompted = "".join(words(unprompted)[:1])  # Only the first marker ends the user's turn.
    header = _header(before_reply, unprompted)
    return TurnStart(before_reply, header, _openings(prober, prompt, header))


def _ends_in_reasoning_opener(before_reply: str, prompt: str, turns: list[str]) -> bool:
    """Whether every turn has a block of reasoning, whose opener was thus taken for part of the header.

    The sign is that a turn without reasoning begins with the closer that follows reasoning in another turn.
    """
    plain = without_prefix(turns[0], before_reply)
    after_thoughts = filter(None, (after(turn, before_reply + THOUGHT) for turn in turns))
    begins_with_closer = any(first_unit(text) == first_unit(plain) for text in after_thoughts)
    return begins_with_closer and after(plain, prompt.removeprefix(before_reply)) is not None


def _openings(prober: Prober, usual_prompt: str, header: str) -> tuple[str, ...]:
    """What the generation prompt has after the header, by default and under each switch for reasoning."""
    prompts = [usual_prompt]
    for variables in reasoning_switches(prober.template):
        with suppress(TemplateError):
            prompts.append(prober.prompt(**variables))
    marker = header.rstrip()
    return tuple(text.rpartition(marker)[2] for text in prompts if marker and marker in text)


def _prompts(prober: Prober, turn: str) -> tuple[str, str]:
    """What follows the question without the generation prompt, and with it.

    Some templates append instructions to whichever turn comes last. Those are left out of both.
    """
    unprompted, prompt = prober.prompt(generation=False), prober.prompt()
    added = after(prompt, unprompted)
    if added and added.strip() and after(turn, unprompted) is None:
        user_end, found, _ = turn.partition(TEXT)[0].rpartition(words(added)[0])
        if found:
            return user_end, user_end + added.lstrip()
    return unprompted, prompt


def _shared_prefix(prompt: str, turns: list[str]) -> str:
    """As many whole units of the prompt as all the turns begin with. Whitespace may differ."""
    columns = zip(*map(without_whitespace, (prompt, *turns)), strict=False)
    shared = len([*takewhile(lambda column: len(set(column)) == 1, columns)])
    pieces = units(prompt)
    lengths = [*accumulate(len(without_whitespace(piece)) for piece in pieces)]
    return "".join(pieces[: bisect(lengths, shared)])


def _has_trailer(prober: Prober) -> bool:
    """Whether the template writes something after the last turn that it does not write between two."""
    ending, continued = _after_content(prober)
    return bool(continued) and after(continued, ending) is None


def _after_content(prober: Prober) -> tuple[str, str]:
    """What follows the content when its turn is the last one, and when another turn follows."""
    return prober.turn(SAYS).partition(TEXT)[2], prober.attempt(SAYS, continued=True).partition(TEXT)[2]


def _without_last_unit(text: str) -> str:
    return "".join(units(text.rstrip())[:-1])


def _without_reasoning(before_reply: str) -> str:
    """Strips markers of reasoning from the end, such as `<think>` or `<|channel|>analysis`."""
    while names_reasoning(last := last_unit(before_reply)):
        before_reply = _without_last_unit(before_reply)
        if not is_tag(last) and before_reply.endswith(">"):
            before_reply = _without_last_unit(before_reply)
    return before_reply


def _header(before_reply: str, unprompted: str) -> str:
    """The part of `before_reply` that the generation prompt adds."""
    end_of_user_turn = common_prefix(before_reply.lstrip(), unprompted.lstrip())
    header = before_reply.lstrip().removeprefix(end_of_user_turn).lstrip()
    if not header and len(words(before_reply)) > 1:  # The header comes without a generation prompt too.
        header = without_prefix(before_reply, words(before_reply)[0]).lstrip()
    return header or before_reply


def _turn_start_after_result(prober: Prober, usual: TurnStart) -> TurnStart | None:
    """How a turn starts after a tool's result, or `None` if the turns there do not continue the prompt."""
    try:
        prompt = prober.prompt()
    except TemplateError:
        return None
    before, has_header, _ = prompt.rpartition(usual.header.strip() or "\0")
    before_reply = before + usual.header.lstrip() if has_header else _without_reasoning(prompt)
    says, calls = (after(prober.attempt(probe), before_reply) for probe in (SAYS, CALLS))
    if not says or not calls:
        return None
    is_left = not has_header and any(after(reply, usual.header) is not None for reply in (says, calls))
    left = usual.header.lstrip().rstrip("\n") if is_left else ""
    return TurnStart(before_reply, usual.header, (after(prompt, before_reply) or "",), left)


def header_after_results(prober: Prober, header: str) -> list[str]:
    """If no header follows a tool's result, the marker that ends the result, which must serve as one."""
    ending = prober.attempt(CALLS, continued=True).partition(FOLLOW_UP)[2]
    last = "".join(words(ending)[-1:])
    return [last] if is_tag(last) and header.strip() not in ending and not names_reasoning(last) else []


# Where a turn ends


@frozen
class TurnEnd:
    """How a turn ends. That may differ between a turn with content and one with calls."""

    stop: str = ""
    """The marker at which the model's turn is over."""
    written: str = ""
    """All that a rendering has after the reply, which usually begins with `stop`."""

    def removed(self, turn: str) -> str | None:
        """The turn without this ending, or `None` if it does not have it.

        If `written` has the stop twice, the template adds a further turn for the content of a message with
        calls. The reply then ends at the first stop.
        """
        if self.stop and self.written.count(self.stop) > 1:
            first = self.written[: self.written.index(self.stop, 1)]
            return turn.partition(first)[0] if first in turn else None
        written = self.written.rstrip()
        return turn.rstrip().removesuffix(written) if written and turn.rstrip().endswith(written) else None


def end_of_content(prober: Prober, turn_start: TurnStart) -> TurnEnd:
    """The stop is the last marker after the content, unless that only closes the content's own tag."""
    opening = without_prefix(prober.turn(SAYS), turn_start.before_reply).partition(TEXT)[0]
    ending, continued = _after_content(prober)
    markers = words(turn_start.before_next_turn(ending))
    if len(markers) > 1 and markers[-2] in continued:
        is_eos = markers[-1] == prober.variables["eos_token"] and markers[-2] in turn_start.before_reply
        if is_eos or markers[-1] not in continued:
            markers.pop()  # This last marker ends the whole conversation, not the turn.
    if markers and not closes(last_unit(turn_start.before_next_turn(ending)), opening):
        return _stopping_at(markers[-1], ending, turn_start)
    return _open_ended(continued, ending, turn_start)


def end_of_calls(prober: Prober, turn_start: TurnStart, usual: TurnEnd) -> TurnEnd:
    """The stop is the `usual` one of content, or else a last tag that closes no part of the call."""
    opening, _, ending = without_prefix(prober.turn(CALLS), turn_start.before_reply).rpartition(VALUES[1])
    if usual.stop and usual.stop in turn_start.before_next_turn(ending):
        return _stopping_at(usual.stop, ending, turn_start)
    last = last_unit(turn_start.before_next_turn(ending))
    two_calls = prober.attempt(Probe(calls=(CALL, OTHER_CALL)))
    between_calls, has_second, _ = two_calls.partition(VALUES[1])[2].partition(NAMES[1])
    is_closer = closes(last, opening) or (has_second and last in between_calls)
    if usual.stop and usual.stop in usual.written and is_tag(last) and not is_closer:
        return _stopping_at(last, ending, turn_start)
    return _open_ended(prober.attempt(CALLS, continued=True).partition(VALUES[1])[2], ending, turn_start)


def _stopping_at(stop: str, ending: str, turn_start: TurnStart) -> TurnEnd:
    return TurnEnd(stop, ending[turn_start.before_next_turn(ending).index(stop) :])


def _open_ended(continued: str, ending: str, turn_start: TurnStart) -> TurnEnd:
    """For a last turn without an end marker: the stop is what the template writes when another follows."""
    own = turn_start.before_next_turn(ending)
    between = (after(continued.partition(FOLLOW_UP)[0], own) or "").strip() if FOLLOW_UP in continued else ""
    if is_tag(first_unit(between)):
        between = words(between)[0]
    between = _FROM_NUMBER.sub("", between)
    return TurnEnd(between if any(map(str.isalpha, between)) else "", ending.removeprefix(own))


# The reply between the two


@frozen
class Replies:
    """Renders probes, and gives only the reply of each."""

    prober: Prober
    turn_start: TurnStart
    turn_ends: tuple[TurnEnd, ...]
    reasoning: Reasoning | None = None
    """The markers of reasoning, once they have been found."""

    def of(self, probe: Probe) -> str:
        """The reply, with a whole block of reasoning or with none. It raises if the template does."""
        return self._normalized(self._cut(self.prober.turn(probe)), probe)

    def attempt(self, probe: Probe) -> str:
        """Like `of`, but empty if the template raises an error."""
        return self._normalized(self._cut(self.prober.attempt(probe)), probe)

    def as_written(self, probe: Probe) -> str:
        """Like `of`, but keeps what the model must write because no prompt does, such as empty reasoning."""
        reply, span = self._cut(self.prober.turn(probe)), self.reasoning
        has_whole_block = span and span.close.strip() in reply and after(reply, span.open) is not None
        prompts_write_markers = any(map(str.strip, self.turn_start.openings))
        return self._normalized(reply, probe) if prompts_write_markers and not has_whole_block else reply

    def after_result(self) -> Replies | None:
        """The same for replies to a tool's result, if their start can be found."""
        prober = evolve(self.prober, after_result=True)
        turn_start = _turn_start_after_result(prober, self.turn_start)
        return evolve(self, prober=prober, turn_start=turn_start) if turn_start else None

    def _cut(self, turn: str) -> str:
        reply = without_prefix(turn, self.turn_start.before_reply)
        cuts = [cut for ending in self.turn_ends if (cut := ending.removed(reply)) is not None]
        return min(cuts, key=len, default=reply)

    def _normalized(self, reply: str, probe: Probe) -> str:
        """Completes the block of reasoning if the probe has any, and else removes its leftover markers."""
        if self.reasoning is None:
            return reply
        opener, closer = self.reasoning.open, self.reasoning.close
        if probe.reasoning and probe.reasoning in reply:
            return reply if after(reply, opener) is not None else opener + reply
        # In place of reasoning, a template may write an empty block or either half of one.
        opened = without_prefix(reply, opener)
        closed = after(opened, closer)
        if closed is None and closer.strip() in opened:  # The block is not empty, so it stays.
            return reply
        return (opened if closed is None else closed).lstrip("\n")
