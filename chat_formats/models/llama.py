"""Llama 3.1 to 3.3. A call has no marker, so it counts only at the start of a reply.

{"name": "get_weather", "parameters": {"city": "Paris"}}
"""

from attrs import evolve

from chat_formats.format import ChatFormat
from chat_formats.syntax import ARGUMENTS, NAME, Calls, JsonCall, Syntax

HEADER = "<|start_header_id|>assistant<|end_header_id|>\n\n"
STOP = ["<|eot_id|>", "<|eom_id|>"]

CALLS = Calls(JsonCall({"name": NAME, "parameters": ARGUMENTS}), parallel=False)
# Llama 3.1 learnt this tag for its built-in tools, and puts it before other calls too.
TAGGED = evolve(CALLS, section_open="<|python_tag|>", parse_only=True)

FORMATS = [ChatFormat("llama3", Syntax([CALLS, TAGGED]), stop=STOP, turn_headers=HEADER)]
