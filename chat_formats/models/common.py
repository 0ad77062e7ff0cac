"""The markers and constructs that several families of models have in common."""

from attrs import evolve

from chat_formats.combinators import Call, Calls, ChatBuilder, Span
from peg import Parser
from peg.builder import Part
from peg.dialect import JSON, PYTHON

CHATML_HEADER = "<|im_start|>assistant\n"
CHATML_END = "<|im_end|>"
QWEN_STOP = (CHATML_END, "<|endoftext|>")
GRANITE_HEADER = "<|start_of_role|>assistant<|end_of_role|>"

LINE_ENDS = ("\n", "")
"""Where no template shows whether each tag has a line of its own, a format has a call for each of these."""

JINJA_VALUES = evolve(PYTHON, quotes=JSON.quotes)
"""JSON, but for `True`, `False` and `None`, which a template prints when it leaves out `tojson`."""


def think(p: ChatBuilder) -> Span:
    """Reasoning between `<think>` and `</think>`."""
    return p.span(p.token("<think>"), p.token("</think>"))


def gap(p: ChatBuilder) -> Parser:
    """Whitespace after an opener, which the grammar lets the model choose."""
    return p.lenient(parser=p.eps(), grammar=p.atomic(p.space()))


def json_array(
    p: ChatBuilder, open: Part = "", close: Part = "", *, marked: bool = True, parse_only: bool = False
) -> Calls:
    """A row of calls like `[{"name": …, "arguments": …}, …]`, on one line or indented."""
    call = p.json_call(close=p.space(), marked=marked)
    opener, closer = p.sequence(open, "[", gap(p)), p.sequence("]", close)
    return p.calls(call, between=", ", open=opener, close=closer, parse_only=parse_only)


def invoke(p: ChatBuilder, line_end: str, prefix: str = "", open: Part = "", close: Part = "") -> Call:
    """A call like `<invoke name="f"><parameter name="a">x</parameter></invoke>`. Tags may have a `prefix`."""
    after, end = p.token(f"</{prefix}parameter>") + line_end, p.token(f"</{prefix}invoke>")
    arguments = p.tag_arguments(f'<{prefix}parameter name="', '">', after, end=end)
    return p.call(p.sequence(open, f'<{prefix}invoke name="', p.name(), '">', line_end), arguments, close)


def invoke_block(p: ChatBuilder, tag: str, *others: Call) -> Calls:
    """A row of `invoke` calls, or of `others`, inside `<tag>` and `</tag>`."""
    opener, closer = p.token(f"<{tag}>") + gap(p), p.token(f"</{tag}>")
    calls = (invoke(p, line_end, close=p.space()) for line_end in LINE_ENDS)
    return p.calls(*calls, *others, open=opener, close=closer)
