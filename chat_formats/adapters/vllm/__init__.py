"""The plug-in behind vLLM's `--tool-call-parser peg --reasoning-parser peg`.

vLLM asks two objects, one for reasoning and one for calls, and tells only the first the prompt. Ours, in
`parsers`, share a `reader`, which parses the whole reply by the `plan` for its request. They tell vLLM that
reasoning is over from the first token, so that it passes them all the text and applies our grammar, which
covers reasoning too.
"""

from chat_formats.adapters.vllm.parsers import PegReasoningParser, PegToolParser

__all__ = ["PegReasoningParser", "PegToolParser"]
