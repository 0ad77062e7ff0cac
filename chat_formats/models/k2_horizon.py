"""K2 Horizon. The prompt opens reasoning, with a tag that tells the effort.

I need the weather.</ifm|think><ifm|tool_calls>
<ifm|tool_call>get_weather
<ifm|arg_key>city</ifm|arg_key>
<ifm|arg_value>Paris</ifm|arg_value>
</ifm|tool_call>
</ifm|tool_calls>
"""

from chat_formats.combinators import ChatBuilder, Reply
from chat_formats.format import define
from chat_formats.request import Start

HEADER = "<|ifm|im_start|>assistant\n"
EFFORTS = ("think", "think_fast", "think_faster")


@define("k2-horizon", stop="<|ifm|im_end|>", turn_headers=HEADER, usual_start=Start.REASONING)
def k2_horizon(p: ChatBuilder) -> Reply:
    names = (*EFFORTS, "tool_calls", "tool_call", "arg_key", "arg_type", "arg_value")
    begin, end = ({name: p.token(f"<{slash}ifm|{name}>") for name in names} for slash in ("", "/"))
    typed = p.tolerate(begin["arg_type"] + p.chars(r"[\w|, \[\]]", 0, 64) + end["arg_type"])
    before_value = end["arg_key"] + "\n" + typed + begin["arg_value"]
    arguments = p.tag_arguments(
        begin["arg_key"], before_value, end["arg_value"] + "\n", end=end["tool_call"], not_in_key="<"
    )
    tags = p.call(begin["tool_call"] + p.name() + "\n", arguments)
    json = p.json_call(begin["tool_call"], end["tool_call"])
    opener, closer = p.usually(begin["tool_calls"]) + "\n", "\n" + end["tool_calls"]
    return p.reply(
        p.calls(tags, json, between="\n", open=opener, close=closer),
        reasoning=p.span(
            p.choice(*map(begin.__getitem__, EFFORTS)), p.choice(*map(end.__getitem__, EFFORTS))
        ),
    )
