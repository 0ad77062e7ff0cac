"""GigaChat 3 and 3.1, which make one call at most. In 3.0 the call begins with the stop marker.

3.0:  <|message_sep|>

      function call<|role_sep|>
      {"name": "get_weather", "arguments": {"city": "Paris"}}
3.1:  <|function_call|>{"name": "get_weather", "arguments": {"city": "Paris"}}
"""

from chat_formats.combinators import ChatBuilder, Reply
from chat_formats.format import define

END, ROLE_END = "<|message_sep|>", "<|role_sep|>"


@define("gigachat3", stop=[f"{END}\n\n", "</s>"], turn_headers=f"assistant{ROLE_END}\n")
def gigachat3(p: ChatBuilder) -> Reply:
    openers = (
        p.marker(p.token(END), "\n\nfunction call", p.token(ROLE_END), "\n"),
        p.token("<|function_call|>"),
    )
    return p.reply(*(p.calls(p.json_call(opener), parallel=False) for opener in openers))
