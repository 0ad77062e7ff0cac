"""Assembles the calls that an upstream has parsed itself from their streamed pieces, and checks them."""

from __future__ import annotations

from attrs import define, field

from chat_formats import ChatParser, NoteKind, Status, ToolCall, get
from chat_formats.adapters.protocol import ChatRequest, as_json
from chat_formats.reading.ids import DEFAULT_STYLE, new_id
from chat_formats.serve.events import json_object
from chat_formats.serve.reply import Reply
from chat_formats.tools import Json, offered

_DOUBTFUL = {NoteKind.MENDED_BRACKET, NoteKind.REPEATED_ARGUMENT}
"""Notes that suggest that a part of the call was lost, by the upstream's parser or by our repair."""


def checking_parser(request: ChatRequest) -> ChatParser:
    """The parser that notes and mends an upstream's calls. It raises for faulty tools."""
    return get("hermes").parser(request.tools, request.tool_choice, mend=True)


@define
class _PendingCall:
    """A call whose pieces are still arriving."""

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
    """Collects the upstream's calls. One that cannot be mended is given to the `reply` as text."""

    def __init__(self, request: ChatRequest, reply: Reply) -> None:
        self._request, self._reply = request, reply
        self.waiting: list[_PendingCall] = []
        self._ids: set[str] = set()

    def add(self, piece: Json) -> None:
        """Takes one entry of a chunk's `tool_calls`, which either begins a call or continues one."""
        index, function = piece.get("index"), piece.get("function") or {}
        call_id, name = str(piece.get("id") or ""), str(function.get("name") or "")
        arguments = "" if (given := function.get("arguments")) is None else given
        arguments = arguments if isinstance(arguments, str) else as_json(arguments)
        call = next((it for it in reversed(self.waiting) if index in (None, it.index)), None)
        if not call or (name and call.name and self._begins_another(call, call_id, name, arguments)):
            self.waiting.append(call := _PendingCall(index))
        elif call_id and name and call.is_whole:
            return  # The call is repeated in a last chunk.
        call.id = call.id or call_id
        if name != call.name:  # A server may repeat the name in each piece, or split it among them.
            call.name += name
        call.pieces.append(arguments)

    def take(self, has_last_ended: bool) -> list[ToolCall]:
        """Removes the waiting calls, and returns those that are usable.

        `has_last_ended` says that the model finished the last one. If not, that one is usable only if its
        arguments are a whole JSON object.
        """
        begun, self.waiting = self.waiting, []
        checked = (self._checked(it, has_last_ended or it is not begun[-1]) for it in begun)
        return [call for call in checked if call]

    def _begins_another(self, call: _PendingCall, call_id: str, name: str, arguments: str) -> bool:
        """Whether a piece with a name begins a new call, although its index fits an earlier `call`.

        The index cannot be trusted, since some servers give all calls the same one, or none.
        """
        if call_id and call_id != call.id:
            return True
        if name != call.name:
            names = (tool.function["name"] for tool in offered(self._request.tools))
            return bool(call.arguments) or call.name in names
        return call.is_whole and bool(arguments) and not (call_id and arguments == call.arguments)

    def _checked(self, given: _PendingCall, has_ended: bool) -> ToolCall | None:
        """The call, mended if it needs that, or `None` if it is broken.

        To reuse our notes and repairs, the call is written out in the `hermes` format and parsed again.
        """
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
        is_new = given.id and given.id not in self._ids
        call_id = given.id if is_new else new_id(DEFAULT_STYLE, name, len(self._ids), seed=None)
        self._ids.add(call_id)
        return ToolCall(call_id, name, arguments)
