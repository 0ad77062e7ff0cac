"""The constructs of a reply. Each is one method of `ChatBuilder`, which both reads and writes."""

from chat_formats.combinators.builder import ChatBuilder, Reply, Span
from chat_formats.combinators.calls import Call, Calls

__all__ = ["Call", "Calls", "ChatBuilder", "Reply", "Span"]
