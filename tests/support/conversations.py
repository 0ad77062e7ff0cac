"""Short ways to write a conversation, and the templates that tests render it with."""

import functools
import json

import chat_formats
from tests.support import outside, turns

_SCHEMA = {"type": "object", "properties": {"shelf": {"type": "string", "description": "Which."}}}
TOOLS = [
    {"type": "function", "function": {"name": name, "description": "A tool.", "parameters": _SCHEMA}}
    for name in ("lend", "count")
]
IMAGE = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}
CHATML = turns.TEMPLATE.read_text(encoding="utf-8")
THINKING_CHATML = CHATML.replace(
    "(message.content or '')",
    "('<think>' + message.reasoning_content + '</think>' if message.reasoning_content and loop.last else '')"
    " + (message.content or '')",
)
"""It drops the reasoning of past turns."""


def system(content):
    return {"role": "system", "content": content}


def user(content):
    return {"role": "user", "content": content}


def says(content, **fields):
    return {"role": "assistant", "content": content, **fields}


def call(shelf="Poetry", id="k3j5h7g9f", name="lend", arguments=None):
    function = {"name": name, "arguments": arguments or json.dumps({"shelf": shelf})}
    return {"id": id, "type": "function", "function": function}


def calling(*calls, **fields):
    return says(None, tool_calls=[*calls] or [call()]) | fields


def result(content, id="k3j5h7g9f", **fields):
    return {"role": "tool", "tool_call_id": id, "content": content, **fields}


def loop(content="Lent."):
    return [user("A book, please."), calling(), result(content)]


def in_order(prompt, *texts):
    places = [prompt.find(text) for text in texts]
    return -1 not in places and places == sorted(places)


def real_paths():
    return {path.stem: path for path in sorted(outside.data_folder().glob("**/templates/*.jinja"))}


@functools.cache
def real(name):
    """The format of a model's own template."""
    return chat_formats.from_template(real_paths()[name], bos_token="<s>", eos_token="</s>")
