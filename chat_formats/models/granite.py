"""Granite 3.x and Granite 20B function calling. Neither closes its calls. Granite 4.0 writes as Hermes does.

3.x:  <|tool_call|>[{"name": "get_weather", "arguments": {"city": "Paris"}}]
20B:  <function_call> {"name": "get_weather", "arguments": {"city": "Paris"}}
"""

from chat_formats.combinators import ChatBuilder, Reply
from chat_formats.format import define
from chat_formats.models.common import GRANITE_HEADER, gap, json_array


@define("granite-3", stop="<|end_of_text|>", turn_headers=GRANITE_HEADER)
def granite_3(p: ChatBuilder) -> Reply:
    # Granite 3.1 writes the marker without the bars.
    return p.reply(json_array(p, p.token("<|tool_call|>") | p.token("<tool_call>")))


@define("granite-20b-fc", stop="<|endoftext|>", turn_headers="ASSISTANT: ")
def granite_20b_fc(p: ChatBuilder) -> Reply:
    # The template has a line break between two calls. The model writes a space, and one after the last too.
    return p.reply(p.calls(p.json_call(p.token("<function_call>") + gap(p), p.space())))
