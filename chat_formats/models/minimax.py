"""MiniMax M2. The prompt opens reasoning, and parallel calls share one block.

<minimax:tool_call>
<invoke name="get_weather">
<parameter name="city">Paris</parameter>
</invoke>
</minimax:tool_call>
"""

from chat_formats.format import ChatFormat
from chat_formats.models.common import THINK
from chat_formats.request import Start
from chat_formats.syntax import NAME, Arguments, Calls, Dialect, NamedCall, Syntax

PARAMETERS = Arguments('<parameter name="', '">', "</parameter>\n", not_in_key='<>"', raw=True)
CALLS = Calls(
    NamedCall(('<invoke name="', NAME, '">\n'), Dialect(arguments=PARAMETERS), "</invoke>"),
    section_open="<minimax:tool_call>\n",
    separator="\n",
    section_close="\n</minimax:tool_call>",
)

FORMATS = [
    ChatFormat(
        "minimax-m2", Syntax(CALLS, THINK), stop="[e~[", turn_headers="]~b]ai\n", usual_start=Start.REASONING
    )
]
