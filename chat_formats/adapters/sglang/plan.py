"""What a request of SGLang's asks of the reply. The grammar and the parser for calls both follow from it."""

from __future__ import annotations

from typing import Any, NamedTuple

from xgrammar import StructuralTag

from chat_formats import ChatFormat, ChatParser, Start
from chat_formats.adapters.serving import mends
from chat_formats.adapters.xgrammar import to_structural_tag
from chat_formats.toolbox import BorrowedTools

_KEY = "peg_plan"
"""The key in a request's `chat_template_kwargs` under which its plan is kept.

The Responses API renders a temporary chat request, and copies only that field back from it.
"""
_ANY_JSON = {"type": "json_schema", "schema": True}


class Plan(NamedTuple):
    start: Start = Start.ANSWER
    tool_choice: Any = "auto"
    parallel_tool_calls: bool = True
    is_json: bool = False
    """Whether the answer is JSON. SGLang enforces the schema itself, so we do not need it."""
    has_pattern: bool = False
    """Whether SGLang holds the answer to the client's regex or grammar. Such an answer is never mended."""

    @staticmethod
    def of(request: Any) -> Plan | None:
        """The plan that a request was given when its prompt was rendered."""
        plan = (getattr(request, "chat_template_kwargs", None) or {}).get(_KEY)
        return plan if isinstance(plan, Plan) else None

    def keep_in(self, request: Any) -> None:
        request.chat_template_kwargs = (request.chat_template_kwargs or {}) | {_KEY: self}

    def answer_parser(self, chat_format: ChatFormat, tools: list[Any] | None) -> ChatParser:
        """The parser for what follows reasoning."""
        start = self.start if self.start.in_content else Start.ANSWER
        return self._parser(chat_format, _usable(tools) if tools else None, start)

    def structural_tag(self, chat_format: ChatFormat, tools: list[Any], covers_reasoning: bool) -> Any:
        """The grammar. It covers reasoning that the prompt opens only with `covers_reasoning`.

        Reasoning that the model opens itself is always allowed.
        """
        start = Start.ANSWER if self.start.in_reasoning and not covers_reasoning else self.start
        usable = _usable(tools)
        parser = self._parser(
            chat_format, usable.listed() if isinstance(usable, BorrowedTools) else usable, start
        )
        return StructuralTag.model_validate(to_structural_tag(parser.grammar()))

    def _parser(self, chat_format: ChatFormat, tools: Any, start: Start) -> ChatParser:
        choice = self.tool_choice if tools else "auto"
        return chat_format.parser(
            tools,
            choice if isinstance(choice, str) else {"name": choice.function.name},
            self.parallel_tool_calls,
            _ANY_JSON if self.is_json else None,
            mend=mends() and not self.has_pattern,
            start=start,
        )


class PlannedTools(list[Any]):
    """A request's tools with its plan, since they are all that SGLang tells a detector about a request."""

    def __init__(self, tools: list[Any], plan: Plan) -> None:
        super().__init__(tools)
        self.plan = plan


def _usable(tools: list[Any]) -> BorrowedTools | list[Any]:
    """A request's tools for `ChatFormat.parser`. SGLang lets a tool come twice, and it then counts once."""
    return BorrowedTools.of(tools) or [*{tool.model_dump_json(): tool for tool in tools}.values()]
