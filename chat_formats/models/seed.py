"""Seed-OSS: Qwen3-Coder's tags, with no padding around values, and Python's literals.

<seed:think>I need the weather.</seed:think>
<seed:tool_call>
<function=get_weather>
<parameter=city>Paris</parameter>
<parameter=options>{'wind': True}</parameter>
</function>
</seed:tool_call>
"""

from chat_formats.combinators import ChatBuilder, Reply
from chat_formats.format import define
from chat_formats.models.qwen_coder import calls
from peg.dialect import PYTHON


@define("seed-oss", stop="<seed:eos>", turn_headers="<seed:bos>assistant\n")
def seed_oss(p: ChatBuilder) -> Reply:
    reasoning = p.span(p.token("<seed:think>"), p.token("</seed:think>"))
    return p.reply(calls(p, "seed:tool_call", padding="", values=PYTHON), reasoning=reasoning)
