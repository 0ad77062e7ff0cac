"""Cuts out of a rendering what the model itself would have written."""

from __future__ import annotations

from attrs import evolve, frozen

from chat_formats.syntax import Reasoning
from chat_formats.templates.probes import Probe, Prober
from chat_formats.templates.texts import after, without_prefix
from chat_formats.templates.turns import Beginning, Ending, beginning_after_result


@frozen
class Replies:
    prober: Prober
    beginning: Beginning
    endings: tuple[Ending, ...]
    reasoning: Reasoning | None = None

    def of(self, probe: Probe) -> str:
        """It has a whole block of reasoning, or none. It raises if the template does."""
        return self._evened(self._cut(self.prober.turn(probe)), probe)

    def attempt(self, probe: Probe) -> str:
        """It is empty if the template raises."""
        return self._evened(self._cut(self.prober.attempt(probe)), probe)

    def as_written(self, probe: Probe) -> str:
        """Like `of`, but with all that no prompt writes, such as an empty block of reasoning."""
        reply, span = self._cut(self.prober.turn(probe)), self.reasoning
        is_whole = span and span.close.strip() in reply and after(reply, span.open) is not None
        return (
            self._evened(reply, probe)
            if any(map(str.strip, self.beginning.openings)) and not is_whole
            else reply
        )

    def after_result(self) -> Replies | None:
        prober = evolve(self.prober, after_result=True)
        beginning = beginning_after_result(prober, self.beginning)
        return evolve(self, prober=prober, beginning=beginning) if beginning else None

    def _cut(self, turn: str) -> str:
        reply = without_prefix(turn, self.beginning.lead_in)
        cuts = [cut for ending in self.endings if (cut := ending.removed(reply)) is not None]
        return min(cuts, key=len, default=reply)

    def _evened(self, reply: str, probe: Probe) -> str:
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
