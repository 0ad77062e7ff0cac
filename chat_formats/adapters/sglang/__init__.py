"""The plug-in behind SGLang's `--tool-call-parser peg --reasoning-parser peg`.

SGLang runs a detector for `reasoning` first, which hands the raw text after reasoning to one for `calls`. The
server holds the model to a grammar once reasoning is over. What it does only for parsers that it knows by
name, such as to follow the prompt, `hooks` does for ours.
"""

from chat_formats.adapters.sglang.calls import PegToolDetector
from chat_formats.adapters.sglang.reasoning import PegReasoningDetector

__all__ = ["PegReasoningDetector", "PegToolDetector"]
