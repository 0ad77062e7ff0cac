"""Llama 4, which writes calls in the syntax that its system prompt asks for.

Python:  [get_weather(city="Paris"), get_time()]
JSON:    <|python_start|>Let me look.<|python_end|>{"name": "get_weather", "parameters": {"city": "Paris"}}

Llama 3.2, ToolACE and Gemma 3 write that list too. Without a marker, calls count only at the start.
"""

from chat_formats.combinators import ChatBuilder, Reply
from chat_formats.format import define
from chat_formats.models import llama
from peg import Parser
from peg.builder import Part

STOP, HEADER = ["<|eot|>", "<|eom|>"], "<|header_start|>assistant<|header_end|>\n\n"
START, END = "<|python_start|>", "<|python_end|>"


def _python_list(p: ChatBuilder, close: Part, quoted: bool) -> Reply:
    arguments = p.keyword_arguments(end=")", not_in_key="=,()[]{}<> '\"", quoted=quoted)
    bare, marked = (p.call(p.name(",='") + "(", arguments, marked=marked) for marked in (False, True))
    return p.reply(
        p.calls(bare, between=", ", open="[", close=close),
        p.calls(marked, between=", ", open=p.token(START) + "[", close="]" + p.token(END), parse_only=True),
    )


@define("llama4-pythonic", stop=STOP, turn_headers=HEADER)
def llama4_pythonic(p: ChatBuilder) -> Reply:
    return _python_list(p, "]", quoted=True)  # A common template puts every value in quotes.


@define(
    "pythonic",
    stop=[*llama.STOP, *STOP, "<end_of_turn>"],
    turn_headers=[llama.HEADER, HEADER, "<start_of_turn>model\n"],
)
def pythonic(p: ChatBuilder) -> Reply:
    # The small Llamas often end their turn without the last bracket.
    return _python_list(p, "]" | p.grammar_only(""), quoted=False)


@define("llama4-json", stop=STOP, turn_headers=HEADER)
def llama4_json(p: ChatBuilder) -> Reply:
    members: dict[Parser | str, Parser] = {"name": p.name(), "parameters": p.json_arguments()}
    return p.reply(
        p.calls(p.json_call(members=members), open=p.optional(p.token(START)) + p.token(END)),
        p.calls(p.json_call(members=members, marked=False)),
        preamble=p.token(START),
    )
