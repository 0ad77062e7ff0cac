"""Mistral's three generations. Their templates refuse an id that is not nine letters and digits.

Nemo:       [TOOL_CALLS][{"name": "get_weather", "arguments": {"city": "Paris"}, "id": "x7Kq2mPw0"}]
Small 3.2:  [TOOL_CALLS]get_weather[CALL_ID]x7Kq2mPw0[ARGS]{"city": "Paris"}
Ministral 3 and Devstral:
            [THINK]I need the weather.[/THINK][TOOL_CALLS]get_weather[ARGS]{"city": "Paris"}
"""

from functools import partial

from chat_formats.combinators import Calls, ChatBuilder, Reply
from chat_formats.format import define
from peg import Parser

CALL = "[TOOL_CALLS]"

# There is no generation prompt: the turn begins where the user's or a tool's ends.
_mistral = partial(define, stop="</s>", turn_headers=["[/INST]", "[/TOOL_RESULTS]"], id_style="{random:9}")


def _id(p: ChatBuilder) -> Parser:
    return p.id(p.chars("[0-9A-Za-z]", 9, 9))


def _named_calls(p: ChatBuilder, writes_id: bool) -> Calls:
    """Calls with the name first. The id is optional, and so is `[ARGS]`, which an engine may strip."""
    with_id, without = p.token("[CALL_ID]") + _id(p), p.tool_id("")
    id = (with_id if writes_id else p.parse_only(with_id)) | without
    head = p.token(CALL) + p.name() + id + (p.token("[ARGS]") | p.parse_only(p.peek("{")))
    return p.calls(p.call(head, p.json_arguments()))


def _array(p: ChatBuilder, parse_only: bool = False) -> Calls:
    call = p.json_call(
        members={"name": p.name(), "arguments": p.json_arguments(), "id": _id(p)}, optional=["id"]
    )
    return p.calls(call, between=", ", open=p.token(CALL) + p.usually("["), close="]", parse_only=parse_only)


@_mistral("mistral-nemo")
def nemo(p: ChatBuilder) -> Reply:
    return p.reply(_array(p))


@_mistral("mistral-small")
def small(p: ChatBuilder) -> Reply:
    return p.reply(_named_calls(p, writes_id=True))


@_mistral("ministral3")
def ministral3(p: ChatBuilder) -> Reply:
    reasoning = p.span(p.token("[THINK]"), p.token("[/THINK]"))
    # The alias `mistral` leads here for all generations, so Nemo's array is read too.
    calls = _named_calls(p, writes_id=False), _array(p, parse_only=True)
    # Ministral tends to put a JSON answer in a code fence.
    return p.reply(*calls, reasoning=reasoning, fenced_json=True)
