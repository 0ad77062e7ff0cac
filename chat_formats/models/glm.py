"""GLM 4.5 and 4.6. GLM 4.7 writes the same without the line breaks, and its prompt opens reasoning.

<think>I need the weather.</think>
<tool_call>get_weather
<arg_key>city</arg_key>
<arg_value>Paris</arg_value>
</tool_call>
"""

from chat_formats.format import ChatFormat
from chat_formats.models.common import THINK
from chat_formats.request import Start
from chat_formats.syntax import NAME, Arguments, Calls, Dialect, NamedCall, Syntax

# There is no end-of-turn token: the next role's marker ends the turn.
STOP = ["<|user|>", "<|observation|>", "<|endoftext|>"]


def _glm(name: str, line_end: str, start: Start) -> ChatFormat:
    arguments = Arguments(
        "<arg_key>", f"</arg_key>{line_end}<arg_value>", f"</arg_value>{line_end}", not_in_key="<", raw=True
    )
    call = NamedCall(("<tool_call>", NAME, line_end), Dialect(arguments=arguments), "</tool_call>")
    return ChatFormat(name, Syntax(Calls(call, separator=line_end), THINK), STOP, "<|assistant|>", start)


FORMATS = [_glm("glm-4.5", "\n", Start.REPLY), _glm("glm-4.7", "", Start.REASONING)]
