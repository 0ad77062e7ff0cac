"""Llama 3.1 to 3.3. A call has no marker, so it counts only at the start of a reply.

{"name": "get_weather", "parameters": {"city": "Paris"}}; {"name": "get_time", "parameters": {}}

The template has no way to write several calls, but the model does.
"""

from chat_formats.combinators import Call, ChatBuilder, Reply
from chat_formats.format import define
from chat_formats.models.common import JINJA_VALUES
from peg.builder import Part

HEADER = "<|start_header_id|>assistant<|end_header_id|>\n\n"
STOP = ["<|eot_id|>", "<|eom_id|>"]


@define("llama3", stop=STOP, turn_headers=HEADER)
def llama3(p: ChatBuilder) -> Reply:
    arguments = p.json_arguments(JINJA_VALUES)  # The model also writes `True` and `False`.

    def call(marked: bool) -> Call:
        # The template leaves out the type, which Meta's documentation has.
        members: dict[Part, Part] = {"type": "function", "name": p.name(), "parameters": arguments}
        return p.json_call(members=members, optional=["type"], marked=marked)

    return p.reply(
        p.calls(call(marked=False), between="; "),
        # Llama 3.1 learnt this tag for its built-in tools, and puts it before other calls too.
        p.calls(call(marked=True), between="; ", open=p.token("<|python_tag|>")),
    )
