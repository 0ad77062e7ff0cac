"""DeepSeek V3.2 and V4, which say of each value whether it is a raw string or JSON.

<｜DSML｜function_calls>
<｜DSML｜invoke name="get_weather">
<｜DSML｜parameter name="city" string="true">Paris</｜DSML｜parameter>
<｜DSML｜parameter name="days" string="false">3</｜DSML｜parameter>
</｜DSML｜invoke>
</｜DSML｜function_calls>
"""

from chat_formats.models.deepseek import deepseek
from chat_formats.request import Start
from chat_formats.syntax import NAME, Arguments, Calls, Dialect, NamedCall


def _calls(block: str, prefix: str = "｜DSML｜", parse_only: bool = False) -> Calls:
    parameters = Arguments(
        before_key=f'<{prefix}parameter name="',
        before_string='" string="true">',
        before_value='" string="false">',
        after_value=f"</{prefix}parameter>\n",
        not_in_key='<>"',
        raw=True,
    )
    return Calls(
        NamedCall(
            (f'<{prefix}invoke name="', NAME, '">\n'), Dialect(arguments=parameters), f"</{prefix}invoke>"
        ),
        section_open=f"\n\n<{prefix}{block}>\n",
        separator="\n",
        section_close=f"\n</{prefix}{block}>",
        parse_only=parse_only,
    )


V4_1 = _calls("calls", prefix="｜DSML｜ ", parse_only=True)

FORMATS = [
    deepseek(
        "deepseek-v3.2", [_calls("function_calls"), _calls("tool_calls", parse_only=True)], Start.ANSWER
    ),
    deepseek("deepseek-v4", [_calls("tool_calls"), V4_1], Start.ANSWER),
]
