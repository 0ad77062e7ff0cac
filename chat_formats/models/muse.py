"""Muse Spark and Glimmer, whose reply is a row of messages, each with a recipient.

 to=self<|message|>I need the weather.<|eom|><|start|>assistant to=get_weather<|message|><atem:function_calls>
<atem:invoke name="get_weather">
<atem:parameter name="city">Paris</atem:parameter>
</atem:invoke>
</atem:function_calls>
"""

from chat_formats.combinators import ChatBuilder, Reply
from chat_formats.format import define
from peg import Parser


@define("muse", stop="<|eot|>", turn_headers="<|start|>assistant")
def muse(p: ChatBuilder) -> Reply:
    def to(recipient: str | Parser) -> Parser:
        return "to=" + recipient + p.token("<|message|>")

    def named(tag: str) -> Parser:
        return p.marker(p.token(tag), ' name="')

    after = p.token("</atem:parameter>") + "\n"
    arguments = p.tag_arguments(named("<atem:parameter"), '">', after, end=p.token("</atem:invoke>"))
    block = p.token("<atem:function_calls>") + "\n" + named("<atem:invoke") + p.name() + '">\n'
    call = p.call(
        " " + p.usually(to(p.name_again())) + block, arguments, "\n" + p.token("</atem:function_calls>")
    )
    separator = p.token("<|eom|>") + p.token("<|start|>") + "assistant"
    answer = to("user" | p.parse_only("commentary"))
    return p.reply(
        p.calls(call, between=separator),
        reasoning=p.span(" " + to("self")),
        content=p.span(" " + answer),
        preamble=" " + to("commentary"),
        between=separator,
        stray=[p.token("<|eom|>"), answer],
    )
