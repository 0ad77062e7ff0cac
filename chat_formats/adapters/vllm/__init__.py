"""The plug-in behind vLLM's `--tool-call-parser peg --reasoning-parser peg`.

vLLM has one parser for reasoning and one for calls, and shows the prompt only to the first. Our two, in
`parsers`, therefore share one `reader`, which parses the whole reply as the request's `plan` says. They tell
vLLM that reasoning is over from the first token. So it passes them all the text, and applies our grammar,
which covers reasoning too.
"""

from chat_formats.adapters.vllm.parsers import PegReasoningParser, PegToolParser

__all__ = ["PegReasoningParser", "PegToolParser"]
