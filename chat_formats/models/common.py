"""What several families write alike."""

from attrs import evolve

from chat_formats.syntax import ARGUMENTS, NAME, PYTHON, Dialect, JsonCall, Reasoning

THINK = Reasoning("<think>", "</think>")
JSON_CALL = JsonCall({"name": NAME, "arguments": ARGUMENTS})

CHATML_HEADER = "<|im_start|>assistant\n"
CHATML_END = "<|im_end|>"
QWEN_STOP = (CHATML_END, "<|endoftext|>")

JINJA_VALUES = evolve(PYTHON, quotes=Dialect().quotes)
"""JSON, but for `True`, `False` and `None`, which a template prints when it leaves out `tojson`."""
