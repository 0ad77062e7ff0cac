"""The plug-in behind SGLang's `--tool-call-parser peg --reasoning-parser peg`.

SGLang first runs the detector in `reasoning`, which hands the raw text after reasoning to the one in `calls`.
The server applies a grammar once reasoning is over. Some things, such as looking at the prompt, SGLang does
only for parsers that it knows by name, and `hooks` does them for ours. `plan` is what a request asks for.
"""

from chat_formats.adapters.sglang.calls import PegToolDetector
from chat_formats.adapters.sglang.reasoning import PegReasoningDetector

__all__ = ["PegReasoningDetector", "PegToolDetector"]
