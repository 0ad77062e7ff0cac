"""DeepSeek V3.2 to V4.1, which say of each value whether it is a raw string or JSON. So does GigaChat 3.5.

<｜DSML｜function_calls>
<｜DSML｜invoke name="get_weather">
<｜DSML｜parameter name="city" string="true">Paris</｜DSML｜parameter>
<｜DSML｜parameter name="days" string="false">3</｜DSML｜parameter>
</｜DSML｜invoke>
</｜DSML｜function_calls>

V4 calls the block `tool_calls`. V4.1 calls it `calls`, and has a space after each `｜DSML｜`.
"""

from chat_formats.combinators import Calls, ChatBuilder, Reply
from chat_formats.format import define
from chat_formats.models.common import think
from chat_formats.models.deepseek import HEADER, STOP, misspelt_bars
from chat_formats.request import Start
from peg import Parser


def _calls(p: ChatBuilder, block: str, prefix: str = "｜DSML｜", parse_only: bool = False) -> Calls:
    def tag(text: str) -> Parser:
        return p.marker(text) if " " in text else p.token(text)

    p.mend_markers(misspelt_bars)
    after = tag(f"</{prefix}parameter>") + "\n"
    arguments = p.tag_arguments(
        f'<{prefix}parameter name="',
        '" string="false">',
        after,
        wrappings=[(["string"], '" string="true">', after)],
        end=tag(f"</{prefix}invoke>"),
    )
    call = p.call(f'<{prefix}invoke name="' + p.name() + '">\n', arguments)
    opener, closer = p.usually(tag(f"<{prefix}{block}>")) + "\n", "\n" + tag(f"</{prefix}{block}>")
    return p.calls(call, between="\n", open=opener, close=closer, parse_only=parse_only)


@define("deepseek-v3.2", stop=STOP, turn_headers=HEADER, usual_start=Start.ANSWER)
def v3_2(p: ChatBuilder) -> Reply:
    return p.reply(_calls(p, "function_calls"), _calls(p, "tool_calls", parse_only=True), reasoning=think(p))


@define("deepseek-v4", stop=STOP, turn_headers=HEADER, usual_start=Start.ANSWER)
def v4(p: ChatBuilder) -> Reply:
    calls = _calls(p, "tool_calls"), _calls(p, "calls", prefix="｜DSML｜ ", parse_only=True)
    return p.reply(*calls, reasoning=think(p))


@define("deepseek-v4.1", stop=STOP, turn_headers=HEADER, usual_start=Start.ANSWER)
def v4_1(p: ChatBuilder) -> Reply:
    calls = _calls(p, "calls", prefix="｜DSML｜ "), _calls(p, "tool_calls", parse_only=True)
    return p.reply(*calls, reasoning=think(p))


@define("gigachat3.5", stop=["<|message_sep|>", "</s>"], usual_start=Start.REASONING)
def gigachat3_5(p: ChatBuilder) -> Reply:
    return p.reply(_calls(p, "tool_calls", prefix="｜GCML｜"), reasoning=think(p))
