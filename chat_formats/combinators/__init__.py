"""The constructs of a reply. Each is one method of `ChatBuilder`, which both reads and writes.

Two classes are each spread over a chain of modules, in which each link uses only those before it:

- `ChatBuilder`, which a format's function is given: `tags`, `arguments`, `raw_arguments`, `calls`, `builder`.
- `Assembly`, which applies a request to that function's result: `landmarks`, `unmarked`, `texts`, `assembly`.
"""

from chat_formats.combinators.builder import ChatBuilder
from chat_formats.combinators.calls import Call, Calls
from chat_formats.combinators.reply import Reply, Span

__all__ = ["Call", "Calls", "ChatBuilder", "Reply", "Span"]
