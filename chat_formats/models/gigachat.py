"""GigaChat 3 and 3.1: one call. In 3.0 it is a message of its own, so it begins as a turn ends.

3.0:  <|message_sep|>

      function call<|role_sep|>
      {"name": "get_weather", "arguments": {"city": "Paris"}}
3.1:  <|function_call|>{"name": "get_weather", "arguments": {"city": "Paris"}}
"""

from chat_formats.format import ChatFormat
from chat_formats.models.common import JSON_CALL
from chat_formats.syntax import Calls, Syntax

END, ROLE_END = "<|message_sep|>\n\n", "<|role_sep|>\n"
OPENERS = [f"{END}function call{ROLE_END}", "<|function_call|>"]
SYNTAX = Syntax([Calls(JSON_CALL, open=opener, parallel=False) for opener in OPENERS])

FORMATS = [ChatFormat("gigachat3", SYNTAX, stop=[END, "</s>"], turn_headers=f"assistant{ROLE_END}")]
