"""The constructs from which a chat format is defined, and the code that makes one parser of them.

A format is a function that calls the methods of a `ChatBuilder` and returns a `Reply`. `assembly.assemble`
then applies a request to that `Reply`, which gives the definition of a parser and of its grammar.

| job | modules |
|---|---|
| the public methods | `builder` |
| a reply and its calls | `reply`, `calls`, `json_call`, `surroundings` |
| arguments | `json_arguments`, `keyword_arguments`, `tag_arguments`, `argument_list` |
| the values in them | `values`, `strings` |
| applying a request | `assembly`, which introduces the modules that it uses |
| what a parser with `mend=True` also reads | `repairs/` |
| what follows from a format without a request | `outline` |
| helpers | `primitives`, `lookups`, `markers`, `analysis` |

These modules share a few words:

- Each construct has two sides. The parser *reads* a tolerant one, and the grammar has the model *write* a
  strict one.
- A *marker* is fixed text of a format, such as `<tool_call>`.
- A call's *head* is its text through the tool's name. Until the head is whole, the text is no call.
- A *row* is calls that follow each other, with the markers around them.
- A call is *marked* if a marker announces it. An unmarked one, such as a bare JSON object, counts only where
  a part of the reply begins.
- A *trigger prefix* is the first token of a head, or else its first text. It starts a lazy grammar, and the
  grammar keeps it out of free text.
"""

from chat_formats.combinators.builder import ChatBuilder
from chat_formats.combinators.calls import Call, Calls
from chat_formats.combinators.reply import Reply, Span

__all__ = ["Call", "Calls", "ChatBuilder", "Reply", "Span"]
