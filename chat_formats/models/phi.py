"""Phi-4 mini, under a system prompt that asks for this word before the calls.

functools[{"name": "get_weather", "arguments": {"city": "Paris"}}]
"""

from chat_formats.combinators import ChatBuilder, Reply
from chat_formats.format import define
from chat_formats.models.common import gap


@define("phi4-mini", stop=["<|end|>", "<|endoftext|>"], turn_headers="<|assistant|>")
def phi4_mini(p: ChatBuilder) -> Reply:
    # Without its bracket the word is common in prose, so the two are one text.
    return p.reply(p.calls(p.json_call(close=p.space()), between=", ", open="functools[" + gap(p), close="]"))
