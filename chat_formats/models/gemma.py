"""Gemma 4 and FunctionGemma. Keys are bare, and all strings stand unescaped between a token.

<|channel>thought
I need the weather.
<channel|><|tool_call>call:get_weather{city:<|"|>Paris<|"|>,days:[1,2]}<tool_call|>
"""

from chat_formats.combinators import ChatBuilder, Reply
from chat_formats.combinators.repairs import repair
from chat_formats.format import define
from chat_formats.notes import NoteKind
from peg import Parser
from peg.dialect import Dialect, Quote


def _values(quote: str) -> Dialect:
    return Dialect(quotes=(Quote(quote, quote, escapes="none"),), bare_keys=True, spaces=False)


@repair(NoteKind.MENDED_MARKUP)
def _missing_call_word(p: ChatBuilder) -> Parser:
    """`<|tool_call>get_weather{` is read as `<|tool_call>call:get_weather{`."""
    return p.eps()


def _head(p: ChatBuilder, opener: str) -> Parser:
    return p.token(opener) + ("call:" | _missing_call_word(p)) + p.name(",='") + "{"


QUOTE = '<|"|>'
VALUES = _values(QUOTE)


@define("gemma4", stop=["<turn|>", "<|tool_response>", "<eos>"], turn_headers="<|turn>model\n")
def gemma4(p: ChatBuilder) -> Reply:
    head = _head(p, "<|tool_call>")
    call = p.call(head, p.keyword_arguments(":", ",", end="}", dialect=VALUES), p.token("<tool_call|>"))
    opener, closer = p.token("<|channel>") + "thought\n", p.token("<channel|>")
    return p.reply(
        p.calls(call),
        reasoning=p.span(opener, closer),
        stray=[opener + closer, closer],  # After its content, the model may write an empty thought.
        calls_before_content=True,  # The template of Gemma 4 E2B has that order.
    )


@define(
    "functiongemma",
    stop=["<end_of_turn>", "<start_function_response>", "<eos>"],
    turn_headers="<start_of_turn>model\n",
)
def functiongemma(p: ChatBuilder) -> Reply:
    head = _head(p, "<start_function_call>")
    arguments = p.keyword_arguments(":", ",", end="}", dialect=_values("<escape>"), quoted=True)
    return p.reply(p.calls(p.call(head, arguments, p.token("<end_function_call>"))))
