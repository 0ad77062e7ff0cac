"""ERNIE 4.5 Thinking, with Hermes's calls, and ERNIE 5.5, with MiniMax M2's. The prompt opens reasoning.

4.5:  I need the weather.</think><response>Let me look.</response>
      <tool_call>{"name": "get_weather", "arguments": {"city": "Paris"}}</tool_call>
5.5:  I need the weather.</ernie:think><ernie:tool_call>
      <invoke name="get_weather"><parameter name="city">Paris</parameter></invoke></ernie:tool_call>
"""

from chat_formats.combinators import ChatBuilder, Reply
from chat_formats.format import define
from chat_formats.models.common import invoke_block, think
from chat_formats.models.hermes import spaced_calls
from chat_formats.request import Start


@define("ernie-4.5", usual_start=Start.REASONING)
def ernie_4_5(p: ChatBuilder) -> Reply:
    content = p.span(p.token("<response>"), p.token("</response>") + p.space())
    return p.reply(spaced_calls(p, "tool_call"), reasoning=think(p), content=content)


@define("ernie-5.5", stop="<|ernie:im_end|>", usual_start=Start.REASONING)
def ernie_5_5(p: ChatBuilder) -> Reply:
    reasoning = p.span(p.token("<ernie:think>"), p.token("</ernie:think>"))
    return p.reply(invoke_block(p, "ernie:tool_call"), reasoning=reasoning)
