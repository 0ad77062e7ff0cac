"""Snapshot tests with syrupy, in which a changed grammar says which texts it gained and lost."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from syrupy.extensions.amber import AmberDataSerializer
from syrupy.extensions.single_file import SingleFileSnapshotExtension, WriteMode

import peg
from chat_formats.messages import Message
from peg.definition.notation import quoted, visible
from peg.parsing.tree import in_order

__all__ = ["PegExtension"]

_TRIGGER = re.compile(r"^# \w+ trigger: .*", re.MULTILINE)


class PegExtension(SingleFileSnapshotExtension):
    """Writes a `Grammar`, `Arena`, `Result`, `Node` or `Message` as readable lines, one value to a file.

    A grammar's file is valid GBNF. Any other value, such as a list of these, is laid out as syrupy does.
    """

    file_extension = "txt"
    _write_mode = WriteMode.TEXT

    def serialize(self, data: Any, *, matcher: Any = None, **options: Any) -> str:
        def replaced(*, data: Any, path: Any) -> Any:
            return _readable(data) or (matcher(data=data, path=path) if matcher else data)

        text = _readable(data) or AmberDataSerializer.serialize(data, matcher=replaced, **options)
        # Reading a text file turns every line ending into \n, so any other would never match again.
        return text.replace("\r\n", "\n").replace("\r", "\n").removesuffix("\n") + "\n"

    def diff_lines(self, serialized_data: Any, snapshot_data: Any) -> Iterator[str]:
        with suppress(peg.Error):  # Only grammars can be read as GBNF.
            old, new = peg.Grammar.from_gbnf(snapshot_data), peg.Grammar.from_gbnf(serialized_data)
            yield from str(old.diff(new)).splitlines()
            if _TRIGGER.findall(snapshot_data) != _TRIGGER.findall(serialized_data):
                yield "the triggers have changed"
        yield from super().diff_lines(serialized_data, snapshot_data)


def _readable(data: object) -> str | None:
    """The lines for a value of ours, and `None` for any other."""
    match data:
        case peg.Grammar():
            return "".join(f"# {visible(line)}\n" for line in _comments(data)) + data.text
        case peg.Result() | peg.Node():
            return "\n".join(map(visible, _tree(data)))
        case Message():
            return "\n".join(map(visible, _message(data)))
        case peg.Arena():
            return str(data)
    return None


def _comments(grammar: peg.Grammar) -> Iterator[str]:
    yield from (f"{trigger.kind} trigger: {quoted(trigger.value)}" for trigger in grammar.triggers)
    yield from (f"warning: {warning}" for warning in grammar.warnings)


def _tree(tree: peg.Result | peg.Node) -> Iterator[str]:
    if isinstance(tree, peg.Result):
        if tree.error:
            yield f"error: {tree.error.splitlines()[0]}"
        else:
            yield f"{'matched' if tree.ok else 'incomplete'}: 0-{tree.end}"
    for node, depth in in_order(tree.nodes if isinstance(tree, peg.Result) else [tree]):
        label = f"{'  ' * depth}{node.tag} {node.start}-{node.end}"
        yield from [label] if node.children else _labelled(label, node.text)


def _message(message: Message) -> Iterator[str]:
    """All but the ids of the calls, since a generated id is random."""
    yield f"status: {message.status}"
    for field in ("reasoning", "content"):
        if text := getattr(message, field):
            yield from _labelled(field, text)
    for call in message.tool_calls:
        yield f"call {call.name}: {call.arguments}"
    if unfinished := message.unfinished_call:
        yield from _labelled(f"unfinished call {unfinished.name}", unfinished.arguments)
    for field in ("unparsed", "error"):
        if text := getattr(message, field):
            yield from _labelled(field, text)
    for note in message.notes:
        yield f"note {note.kind}: {note}"


def _labelled(label: str, text: str) -> Iterator[str]:
    """Each line of the text in quotes, so that even a change of spacing shows, and in its own line."""
    first, *others = text.splitlines(keepends=True) or [""]
    yield f"{label}: {quoted(first)}"
    yield from (f"{' ' * len(label)}  {quoted(line)}" for line in others)
