"""Short conversations that show what a template does. Each is named by its turns: `user call result`."""

from __future__ import annotations

from itertools import dropwhile
from string import ascii_lowercase

from chat_formats.templates.render.messages import INSTRUCTIONS
from chat_formats.tools import Json

_NAME, _KEY = "zq_tool", "zqkey"
SAMPLE_ID = "zqidfirst"  # Some templates insist on nine characters.
_PARAMETERS = {
    "type": "object",
    "properties": {_KEY: {"type": "string", "description": "A value."}},
    "required": [_KEY],
}
SAMPLE_TOOL = {
    "type": "function",
    "function": {"name": _NAME, "description": "A tool.", "parameters": _PARAMETERS},
}

_WORDS_IN = {"calls": 2, "empty": 0, "silence": 0}
"""How many words a turn has, if not one."""
WORDS = [f"Zq{letter}word" for letter in ascii_lowercase]
"""The texts of the turns, in order."""
THOUGHT = "Zqthought"


def sample(turns: str) -> list[Json]:
    words = iter(WORDS)

    def calling(count: int) -> Json:
        functions = [{"name": _NAME, "arguments": {_KEY: next(words)}} for _ in range(count)]
        return {"role": "assistant", "tool_calls": [{"type": "function", "function": it} for it in functions]}

    def message(turn: str) -> Json:
        match turn:
            case "call" | "calls":
                return calling(_WORDS_IN.get(turn, 1))
            case "text+call":
                return calling(1) | {"content": "Wait."}
            case _ if turn.startswith("thought+"):
                return message(turn.removeprefix("thought+")) | {"reasoning_content": THOUGHT}
            case "stray":
                return message("result") | {"name": _NAME, "tool_call_id": SAMPLE_ID}
            case "empty" | "silence":
                return {"role": "assistant" if turn == "empty" else "user", "content": ""}
        return {"role": "tool" if turn == "result" else turn, "content": next(words)}

    return [*map(message, turns.split())]


def carries(prompt: str, turns: str) -> bool:
    """Whether the prompt has each word of the sample, in order.

    The opening instructions may stand anywhere, and each of several calls before its own result.
    """
    kinds = [turn for turn in turns.split() for _ in range(_WORDS_IN.get(turn, 1))]
    places = [*map(prompt.find, WORDS[: len(kinds)])]
    in_turns = dropwhile(lambda it: it[0] in INSTRUCTIONS, zip(kinds, places, strict=True))
    ordered = [place for kind, place in in_turns if kind != "calls"]
    return -1 not in places and ordered == sorted(ordered)
