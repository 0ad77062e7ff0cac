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
        """Like `of`, but with a header that is the model's to write, and with an empty block of reasoning."""
        reply = self._cut(self.prober.turn(probe))
        rest = without_prefix(reply, self.beginning.left_to_model)
        if (span := self.reasoning) and span.close.strip() in rest and after(rest, span.open) is not None:
            return reply
        return reply.removesuffix(rest) + self._evened(rest, probe)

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
