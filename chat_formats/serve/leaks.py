"""Parses the reasoning and the calls that an upstream has left in a reply's content."""

from __future__ import annotations

import re

from chat_formats import ChatFormat, ChatStream, Delta, Start
from chat_formats.adapters.serving import reasoning_markers
from chat_formats.serve.job import Job
from chat_formats.serve.reply import Reply

_ALWAYS_THINKS = re.compile("(?i)think|qwq")
"""The prompts of such models open reasoning, although those of their families do not."""


class Leaks:
    """`is_split` says that the upstream has sent reasoning in a field of its own.

    We do not see the prompt. If it may have opened reasoning, the text reads the same as an answer until a
    closer comes. So the text waits for that, or for its end.
    """

    def __init__(self, chat_format: ChatFormat, job: Job, is_split: bool) -> None:
        self._format, self._request = chat_format, job.request
        self._reasoning: list[str] = []
        self._content: list[str] = []
        self._stream: ChatStream | None = None
        pairs = reasoning_markers(chat_format)
        self._openers = tuple(opener for opener, _ in pairs if opener)
        closers = [closer for _, closer in pairs if closer]
        self._closer = re.compile(f"(?<!`)(?:{'|'.join(map(re.escape, closers))})")  # Code only mentions one.
        self._longest = max(len(marker) for pair in pairs for marker in pair)
        self._tail = ""  # The end of the text that waits, in which a marker may have begun.
        if job.request.variables.get("continue_final_message"):
            self._open(Start.MID_CONTENT)
        elif is_split:
            self._open(Start.ANSWER)
        elif not (closers and _may_begin_in_reasoning(chat_format, job)):
            self._open(Start.REPLY)

    def feed(self, reasoning: str, content: str) -> list[Delta]:
        """Takes the texts of one chunk, and returns the deltas of its content."""
        if reasoning:
            self._reasoning.append(reasoning)
        if not content:
            return []
        self._content.append(content)
        if self._stream:
            return self._stream.feed(content)
        start = self._start_shown_by(content)
        return self._open(start).feed("".join(self._content)) if start else []

    def finish(self, reply: Reply, is_cut_off: bool, has_calls: bool) -> list[Delta]:
        """`has_calls` says that the upstream has read calls itself."""
        text, deltas = "".join(self._content), []
        if not (stream := self._stream):
            # If the text is cut off, it may still be reasoning, in which a call is only a draft.
            deltas = (stream := self._open(Start.REPLY, reads_calls=not is_cut_off)).feed(text)
        deltas += stream.finish(is_cut_off)
        deltas += reply.add_parsed(stream.message, text)
        if self._reasoning and not (text.strip() or has_calls or is_cut_off):
            deltas += self._calls_in_reasoning(reply)
        return deltas

    def _start_shown_by(self, content: str) -> Start | None:
        is_whole_text = len(self._tail) <= self._longest
        recent = self._tail + content if self._tail else content.lstrip()
        self._tail = recent[-self._longest - 1 :]
        if is_whole_text and recent.startswith(self._openers):
            return Start.REPLY
        return Start.REASONING if self._closer.search(recent, 0 if is_whole_text else 1) else None

    def _calls_in_reasoning(self, reply: Reply) -> list[Delta]:
        """A model may make its call without closing its reasoning. The upstream then sends both as that."""
        stream = self._open(Start.REASONING)
        deltas = stream.feed("".join(self._reasoning)) + stream.finish()
        reply.notes += (note.kind for note in stream.message.notes)
        return [delta for delta in deltas if delta.finished_call]

    def _open(self, start: Start, reads_calls: bool = True) -> ChatStream:
        request = self._request
        options = request.tool_choice, request.parallel_tool_calls, request.response_format
        arguments = (request.tools or [], *options) if reads_calls and self._format.has_calls else ([],)
        self._stream = self._format.parser(*arguments, mend=True, start=start).stream()
        self._stream.feed("")
        return self._stream


def _may_begin_in_reasoning(chat_format: ChatFormat, job: Job) -> bool:
    variables = job.request.variables
    if (thinks := variables.get("enable_thinking", variables.get("thinking"))) is False:
        return False
    if chat_format.usual_start is Start.ANSWER:
        return bool(thinks)
    return chat_format.usual_start is Start.REASONING or bool(_ALWAYS_THINKS.search(job.model))
