"""Llama 3.1 to 3.3. A call has no marker, so it counts only at the start of a reply.

{"name": "get_weather", "parameters": {"city": "Paris"}}
"""

from chat_formats.combinators import ChatBuilder, Reply
from chat_formats.format import define
from peg import Parser

HEADER = "<|start_header_id|>assistant<|end_header_id|>\n\n"
STOP = ["<|eot_id|>", "<|eom_id|>"]


@define("llama3", stop=STOP, turn_headers=HEADER)
def llama3(p: ChatBuilder) -> Reply:
    members: dict[Parser | str, Parser] = {"name": p.name(), "parameters": p.json_arguments()}
    return p.reply(
        p.calls(p.json_call(members=members, marked=False), parallel=False),
        # Llama 3.1 learnt this tag for its built-in tools, and puts it before other calls too.
        p.calls(p.json_call(members=members), open=p.token("<|python_tag|>"), parse_only=True),
    )
