"""Puts together the calls that an upstream has read, from the pieces in its chunks, and checks them."""

from __future__ import annotations

import secrets

from attrs import define, field

from chat_formats import ChatParser, NoteKind, Status, ToolCall, get
from chat_formats.adapters.protocol import ChatRequest, as_json
from chat_formats.serve.events import json_object
from chat_formats.serve.reply import Reply
from chat_formats.tools import Json, offered

_DOUBTFUL = {NoteKind.MENDED_BRACKET, NoteKind.REPEATED_ARGUMENT}
"""After these notes, a part of the call may be lost: by the upstream's parser, or by our repair."""


def checking_parser(request: ChatRequest) -> ChatParser:
    """The parser that notes and mends an upstream's calls. It raises for faulty tools."""
    return get("hermes").parser(request.tools, request.tool_choice, mend=True)


@define
class _Begun:
    """A call, as far as its pieces have come."""

    index: object
    id: str = ""
    name: str = ""
    pieces: list[str] = field(factory=list)

    @property
    def arguments(self) -> str:
        return "".join(self.pieces)

    @property
    def is_whole(self) -> bool:
        return json_object(self.arguments) is not None


class ChatCalls:
    """A call that is broken beyond mending goes to the `reply` as text."""

    def __init__(self, request: ChatRequest, reply: Reply) -> None:
        self._request, self._reply = request, reply
        self.waiting: list[_Begun] = []
        self._ids: set[str] = set()

    def add(self, piece: Json) -> None:
        index, function = piece.get("index"), piece.get("function") or {}
        call_id, name = str(piece.get("id") or ""), str(function.get("name") or "")
        arguments = "" if (given := function.get("arguments")) is None else given
        arguments = arguments if isinstance(arguments, str) else as_json(arguments)
        call = next((it for it in reversed(self.waiting) if index in (None, it.index)), None)
        if not call or (name and call.name and self._begins_another(call, call_id, name, arguments)):
            self.waiting.append(call := _Begun(index))
        elif call_id and name and call.is_whole:
            return  # The call is repeated in a last chunk.
        call.id, call.name = call.id or call_id, call.name if name == call.name else call.name + name
        call.pieces.append(arguments)

    def take(self, is_last_ended: bool) -> list[ToolCall]:
        """The calls so far. Unless `is_last_ended`, the last one counts only if its arguments are whole."""
        begun, self.waiting = self.waiting, []
        checked = (self._checked(it, is_last_ended or it is not begun[-1]) for it in begun)
        return [call for call in checked if call]

    def _begins_another(self, call: _Begun, call_id: str, name: str, arguments: str) -> bool:
        """Some servers give all calls one index or none, repeat a name in each piece, or split a name."""
        if call_id and call_id != call.id:
            return True
        if name != call.name:
            names = (tool.function["name"] for tool in offered(self._request.tools))
            return bool(call.arguments) or call.name in names
        return call.is_whole and bool(arguments) and not (call_id and arguments == call.arguments)

    def _checked(self, given: _Begun, has_ended: bool) -> ToolCall | None:
        """The call is written out in a format of ours, for that format's parser to note and mend."""
        notes = self._reply.notes
        name = given.name.partition("<|")[0]  # A server may take the rest of gpt-oss's header for the name.
        arguments = given.arguments if given.arguments.strip() or not has_ended else "{}"
        text = f'{{"name": {as_json(name)}, "arguments": {arguments}'
        message = checking_parser(self._request).parse(f"<tool_call>\n{text}}}\n</tool_call>")
        kinds = {note.kind for note in message.notes}
        is_read = len(message.tool_calls) == 1 and message.status is Status.COMPLETE and not message.content
        if is_read and not kinds & _DOUBTFUL and (has_ended or given.is_whole):
            name, arguments = message.tool_calls[0].name, message.tool_calls[0].arguments
            notes += kinds
        elif not name or json_object(arguments) is None:
            notes.append(NoteKind.BROKEN_CALL)
            self._reply.add_broken(text)
            return None
        call_id = given.id if given.id and given.id not in self._ids else f"call_{secrets.token_hex(12)}"
        self._ids.add(call_id)
        return ToolCall(call_id, name, arguments)
