"""Step 3. The prompt opens reasoning, and the bars are U+FF5C. Later models write as Qwen3.5 does.

<｜tool_calls_begin｜><｜tool_call_begin｜>function<｜tool_sep｜><steptml:invoke name="get_weather">
<steptml:parameter name="city">Paris</steptml:parameter>
</steptml:invoke><｜tool_call_end｜><｜tool_calls_end｜>
"""

from chat_formats.combinators import ChatBuilder, Reply
from chat_formats.format import define
from chat_formats.models.common import LINE_ENDS, gap, invoke, think
from chat_formats.models.deepseek import misspelt_bars
from chat_formats.request import Start


@define("step3", usual_start=Start.REASONING)
def step3(p: ChatBuilder) -> Reply:
    p.mend_markers(misspelt_bars)
    begin = p.token("<｜tool_call_begin｜>") + p.usually("function" + p.token("<｜tool_sep｜>"))
    end = p.token("<｜tool_call_end｜>") + p.space()
    calls = (invoke(p, line_end, "steptml:", begin, end) for line_end in LINE_ENDS)
    opener, closer = p.token("<｜tool_calls_begin｜>") + gap(p), p.token("<｜tool_calls_end｜>")
    return p.reply(p.calls(*calls, open=opener, close=closer), reasoning=think(p))
