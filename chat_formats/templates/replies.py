"""Cuts out of a rendering what the model itself would have written."""

from __future__ import annotations

from attrs import frozen

from chat_formats.syntax import Reasoning
from chat_formats.templates.probes import Probe, Prober
from chat_formats.templates.texts import after, without_prefix
from chat_formats.templates.turns import Beginning, Ending


@frozen
class Replies:
    prober: Prober
    beginning: Beginning
    endings: tuple[Ending, ...]
    reasoning: Reasoning | None = None

    def of(self, probe: Probe) -> str:
        """It raises if the template does."""
        return self._cut(self.prober.turn(probe), probe)

    def attempt(self, probe: Probe) -> str:
        """It is empty if the template raises."""
        return self._cut(self.prober.attempt(probe), probe)

    def _cut(self, turn: str, probe: Probe) -> str:
        reply = without_prefix(turn, self.beginning.lead_in)
        cuts = [cut for ending in self.endings if (cut := ending.removed(reply)) is not None]
        reply = min(cuts, key=len, default=reply)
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
