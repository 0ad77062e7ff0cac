"""Registers our parsers as `peg`. vLLM and SGLang call these functions at start-up, through entry points."""


def register_with_vllm() -> None:
    from vllm.reasoning import ReasoningParserManager
    from vllm.tool_parsers import ToolParserManager

    module = "chat_formats.adapters.vllm"
    ReasoningParserManager.register_lazy_module("peg", module, "PegReasoningParser")
    ToolParserManager.register_lazy_module("peg", module, "PegToolParser")


def register_with_sglang() -> None:
    from sglang.srt.function_call.function_call_parser import FunctionCallParser
    from sglang.srt.parser.reasoning_parser import ReasoningParser

    from chat_formats.adapters.sglang import PegReasoningDetector, PegToolDetector, hooks

    FunctionCallParser.ToolCallParserEnum["peg"] = PegToolDetector
    ReasoningParser.DetectorMap["peg"] = PegReasoningDetector
    hooks.install()
