"""PLaMo 3. Here `[t]` stands for `<|plamo:begin_t:plamo|>`, and `[/t]` for `<|plamo:end_t:plamo|>`.

[think]I need the weather.[/think][tool_requests][tool_request][tool_name]get_weather[/tool_name]
[tool_arguments]<|plamo:constrain|>json<|plamo:msg|>{"city":"Paris"}[/tool_arguments][/tool_request]
[/tool_requests]
"""

from chat_formats.combinators import ChatBuilder, Reply
from chat_formats.format import define
from chat_formats.models.common import gap
from peg import Parser


@define("plamo3", stop="<|plamo:tag|>")
def plamo3(p: ChatBuilder) -> Reply:
    def begin(tag: str) -> Parser:
        return p.token(f"<|plamo:begin_{tag}:plamo|>")

    def end(tag: str) -> Parser:
        return p.token(f"<|plamo:end_{tag}:plamo|>")

    name = begin("tool_name") + p.name() + end("tool_name")
    kind = p.usually(p.token("<|plamo:constrain|>") + "json" + p.token("<|plamo:msg|>"))
    head = (begin("tool_request") << name << begin("tool_arguments")) + kind
    call = p.call(head, p.json_arguments(), end("tool_arguments") << end("tool_request") + p.space())
    return p.reply(
        p.calls(call, open=begin("tool_requests") + gap(p), close=end("tool_requests")),
        reasoning=p.span(begin("think"), end("think")),
    )
