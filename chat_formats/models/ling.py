"""Ling 3: GLM 4.5's calls, but its template has no line break between two arguments.

I need the weather.</think><tool_call>get_weather
<arg_key>city</arg_key>
<arg_value>Paris</arg_value><arg_key>days</arg_key>
<arg_value>3</arg_value>
</tool_call>
"""

from chat_formats.combinators import ChatBuilder, Reply
from chat_formats.format import define
from chat_formats.models import glm
from chat_formats.models.common import think
from chat_formats.request import Start


@define("ling3", stop="<|role_end|>", turn_headers="<role>ASSISTANT</role>", usual_start=Start.REASONING)
def ling3(p: ChatBuilder) -> Reply:
    before_value, end = p.token("</arg_key>") + "\n" + p.token("<arg_value>"), "\n" + p.token("</tool_call>")
    arguments = p.tag_arguments(
        p.token("<arg_key>"), before_value, p.token("</arg_value>"), end=end, not_in_key="<"
    )
    call = p.call(p.token("<tool_call>") + p.name() + "\n", arguments)
    # Unlike its template, the model does write a line break between arguments, as GLM does.
    return p.reply(p.calls(call, glm.call(p, "\n"), between="\n"), reasoning=think(p))
