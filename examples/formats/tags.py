"""Qwen3-Coder's format, from the combinators.

<tool_call>
<function=get_weather>
<parameter=city>
Paris
</parameter>
</function>
</tool_call>
"""

import chat_formats
from peg import Dialect

# The template prints True, False and None as Python does.
VALUES = Dialect(true=("True", "true"), false=("False", "false"), null=("None", "null"))


@chat_formats.define("tags", stop=["<|im_end|>", "<|endoftext|>"], turn_headers="<|im_start|>assistant\n")
def tags(p):
    opener = p.usually(p.token("<tool_call>"))  # The model often forgets it.
    call = p.call(
        head=opener + "\n<function=" + p.name() + ">\n",
        body=p.tag_arguments("<parameter=", ">\n", "\n</parameter>\n", end="</function>", dialect=VALUES),
        close="\n" + p.token("</tool_call>"),
    )
    return p.reply(p.calls(call, between="\n"))
