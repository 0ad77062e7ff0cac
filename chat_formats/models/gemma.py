"""Gemma 4. Keys are bare and sorted, and strings stand unescaped between a token, at any depth.

<|channel>thought
I need the weather.
<channel|><|tool_call>call:get_weather{city:<|"|>Paris<|"|>,days:[1,2]}<tool_call|>
"""

from chat_formats.format import ChatFormat
from chat_formats.syntax import NAME, Arguments, Calls, Content, Dialect, NamedCall, Quote, Reasoning, Syntax
from peg.dialect import NOT_IN_BARE_KEY

QUOTE = '<|"|>'
VALUES = Dialect(
    quotes=(Quote(QUOTE, QUOTE, escapes="none"),),
    bare_keys=True,
    sorted_keys=True,
    spaces=False,
    arguments=Arguments(before_value=":", separator=",", not_in_key=NOT_IN_BARE_KEY),
)
CALLS = Calls(NamedCall(("call:", NAME, "{"), VALUES, "}"), open="<|tool_call>", close="<tool_call|>")
THOUGHT = Reasoning("<|channel>thought\n", "<channel|>")
# E2B's template puts content after the calls.
# After its content, the model may write an empty thought, or only the end of one.
CONTENT = Content(stray=(THOUGHT.open + THOUGHT.close, THOUGHT.close), after_calls=True)

FORMATS = [
    ChatFormat(
        "gemma4",
        Syntax(CALLS, THOUGHT, CONTENT),
        stop=["<turn|>", "<|tool_response>", "<eos>"],
        turn_headers="<|turn>model\n",
    )
]
