"""What several families write alike."""

from attrs import evolve

from chat_formats.combinators import ChatBuilder, Span
from peg.dialect import JSON, PYTHON

CHATML_HEADER = "<|im_start|>assistant\n"
CHATML_END = "<|im_end|>"
QWEN_STOP = (CHATML_END, "<|endoftext|>")

JINJA_VALUES = evolve(PYTHON, quotes=JSON.quotes)
"""JSON, but for `True`, `False` and `None`, which a template prints when it leaves out `tojson`."""


def think(p: ChatBuilder) -> Span:
    return p.span(p.token("<think>"), p.token("</think>"))
