"""Hermes's format, from the combinators.

<tool_call>
{"name": "get_weather", "arguments": {"city": "Paris"}}
</tool_call>
"""

import chat_formats


@chat_formats.define("json", stop=["<|im_end|>", "<|endoftext|>"], turn_headers="<|im_start|>assistant\n")
def json_calls(p):
    call = p.json_call(open=p.token("<tool_call>") + "\n", close="\n" + p.token("</tool_call>"))
    return p.reply(p.calls(call, between="\n"))
