"""Arguments that are one JSON object, such as `{"city": "Oslo"}`."""

from __future__ import annotations

from typing import TYPE_CHECKING

from chat_formats.combinators.calls import as_arguments
from chat_formats.combinators.repairs.json_calls import arguments_in_pieces
from chat_formats.combinators.surroundings import CALL_CLOSER
from chat_formats.combinators.values import values_in
from peg import Parser
from peg.dialect import Dialect

if TYPE_CHECKING:
    from chat_formats.combinators.builder import ChatBuilder


def json_arguments(p: ChatBuilder, dialect: Dialect) -> Parser:
    """The construct behind `ChatBuilder.json_arguments`."""
    values = values_in(p, dialect)
    read = p.tool_args(values.outermost(values.object) | values.encoded_object) | values.constant(None)
    if p.mends:
        read += p.zero_or_more(arguments_in_pieces(p, values))
    left_out = p.peek(p.ref(CALL_CLOSER))
    return as_arguments(p, read | left_out, p.literal("{"), dialect)
