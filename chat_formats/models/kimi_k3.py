"""Kimi K3, which writes every part as an element. Here `<`, `</` and `>` stand for its three tokens.

I need the weather.</think><response></response><tools><call tool="get_weather" index="1">
<argument key="city" type="string">Paris</argument></call></tools></message>
"""

from chat_formats.combinators import ChatBuilder, Reply
from chat_formats.format import define
from chat_formats.request import Start
from peg import Parser

HEADER = '<|open|>message role="assistant"<|sep|>'


@define("kimi-k3", stop="<|end_of_msg|>", turn_headers=HEADER, usual_start=Start.REASONING)
def kimi_k3(p: ChatBuilder) -> Reply:
    open, close, sep = map(p.token, ("<|open|>", "<|close|>", "<|sep|>"))

    def begin(text: str) -> Parser:
        return p.marker(open, text, sep)

    def end(name: str) -> Parser:
        return p.marker(close, name, sep)

    kinds = [
        (kind, f'" type="{kind}"' + sep, end("argument"))
        for kind in ("string", "null", "boolean", "array", "object")
    ]
    number = '" type="' + ("number" | p.parse_only("integer")) + '"' + sep
    elements = p.tag_arguments(
        p.marker(open, 'argument key="'), number, end("argument"), wrappings=kinds, end=end("call")
    )
    json = begin('json type="object"') + p.cut() + p.json_arguments() + end("json") + p.usually(end("call"))
    index = p.usually(' index="' + p.chars("[0-9]", 1, 4) + '"')
    call = p.call(p.marker(open, 'call tool="') + p.name() + '"' + index + sep, p.parse_only(json) | elements)
    return p.reply(
        p.calls(call, open=p.usually(begin("tools")), close=end("tools")),
        reasoning=p.span(begin("think"), p.marker(close, "think", p.usually(sep))),
        content=p.span(begin("response"), end("response")),
        end=end("message"),
        keeps_empty_content=True,
    )
