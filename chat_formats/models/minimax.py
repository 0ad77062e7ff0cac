"""MiniMax M2. The prompt opens reasoning, and parallel calls share one block.

<minimax:tool_call>
<invoke name="get_weather">
<parameter name="city">Paris</parameter>
</invoke>
</minimax:tool_call>
"""

from chat_formats.combinators import ChatBuilder, Reply
from chat_formats.format import define
from chat_formats.models.common import think
from chat_formats.request import Start


@define("minimax-m2", stop="[e~[", turn_headers="]~b]ai\n", usual_start=Start.REASONING)
def minimax_m2(p: ChatBuilder) -> Reply:
    after = p.token("</parameter>") + "\n"
    arguments = p.tag_arguments('<parameter name="', '">', after, end=p.token("</invoke>"))
    call = p.call('<invoke name="' + p.name() + '">\n', arguments)
    opener, closer = p.usually(p.token("<minimax:tool_call>")) + "\n", "\n" + p.token("</minimax:tool_call>")
    return p.reply(p.calls(call, between="\n", open=opener, close=closer), reasoning=think(p))
