"""Parses the reasoning and the calls that an upstream failed to parse, and so let leak into the content."""

from __future__ import annotations

import re

from chat_formats import ChatFormat, ChatStream, Delta, Start
from chat_formats.adapters.serving import reasoning_markers
from chat_formats.serve.job import Job
from chat_formats.serve.reply import Reply

_ALWAYS_THINKS = re.compile("(?i)think|qwq")
"""Matches the ids of models whose prompt opens reasoning, although that of their family does not."""


class Leaks:
    """Parses the content of one reply.

    We do not see the prompt, so we may not know whether it opened reasoning. Such reasoning looks like an
    answer until its closer comes. In that case the text is held back until a marker or its end settles it.
    There is no such doubt if the upstream `has_reasoning_field`, since it has then taken the reasoning out.
    """

    def __init__(self, chat_format: ChatFormat, job: Job, has_reasoning_field: bool) -> None:
        self._format, self._request = chat_format, job.request
        self._reasoning: list[str] = []
        self._content: list[str] = []
        self._stream: ChatStream | None = None
        pairs = reasoning_markers(chat_format)
        self._openers = tuple(opener for opener, _ in pairs if opener)
        closers = [closer for _, closer in pairs if closer]
        # A closer after a backtick is inline code, and closes nothing.
        self._closer = re.compile(f"(?<!`)(?:{'|'.join(map(re.escape, closers))})")
        self._longest_marker = max(len(marker) for pair in pairs for marker in pair)
        self._tail = ""  # The end of the held text, in which a marker may have begun.
        if job.request.variables.get("continue_final_message"):
            self._open(Start.MID_CONTENT)
        elif has_reasoning_field:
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
        """The last deltas. `has_calls` says that the reply has calls already."""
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
        """Where the reply began, if this further piece of the held text settles that."""
        is_whole_text = len(self._tail) <= self._longest_marker
        recent = self._tail + content if self._tail else content.lstrip()
        self._tail = recent[-self._longest_marker - 1 :]
        if is_whole_text and recent.startswith(self._openers):
            return Start.REPLY
        # The first character of a cut tail is only there to be checked for a backtick.
        return Start.REASONING if self._closer.search(recent, 0 if is_whole_text else 1) else None

    def _calls_in_reasoning(self, reply: Reply) -> list[Delta]:
        """Finds calls that the model made without closing its reasoning, and that came as reasoning."""
        stream = self._open(Start.REASONING)
        deltas = stream.feed("".join(self._reasoning)) + stream.finish()
        reply.notes += (note.kind for note in stream.message.notes)
        return [delta for delta in deltas if delta.finished_call]

    def _open(self, start: Start, reads_calls: bool = True) -> ChatStream:
        request = self._request
        if reads_calls and self._format.has_calls:
            options = request.tool_choice, request.parallel_tool_calls, request.response_format
            parser = self._format.parser(request.tools or [], *options, mend=True, start=start)
        else:
            parser = self._format.parser([], mend=True, start=start)
        self._stream = parser.stream()
        self._stream.feed("")  # The first chunk is slow, and later ones are read in the event loop.
        return self._stream


def _may_begin_in_reasoning(chat_format: ChatFormat, job: Job) -> bool:
    variables = job.request.variables
    if (thinks := variables.get("enable_thinking", variables.get("thinking"))) is False:
        return False
    if chat_format.usual_start is Start.ANSWER:
        return bool(thinks)
    return chat_format.usual_start is Start.REASONING or bool(_ALWAYS_THINKS.search(job.model))
