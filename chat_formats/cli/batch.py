"""`parse --jsonl`: parses any number of replies in constant memory, in order, on one process or several."""

from __future__ import annotations

import math
import sys
from argparse import Namespace
from collections import Counter
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

from attrs import frozen

import peg
from chat_formats import ChatParser, Status
from chat_formats.cli import inputs
from chat_formats.cli.output import Progress, json_line, note, remarks, write

_INVALID = "invalid"


@frozen
class Lines:
    """Some whole lines of the input, which one process parses together."""

    first_line: int
    lines: list[bytes]
    size: int


@frozen
class Results:
    """What some `Lines` gave: the text to print, a count of each status, and the errors of invalid lines."""

    bytes_read: int
    output: str
    counts: Counter[str]
    complaints: list[str]


@frozen
class Job:
    """The options with which each line is parsed. Each worker process gets a copy."""

    usual_parser: ChatParser
    source: inputs.FormatAndRequest | None
    """It makes the parser for a line that has a request of its own. With `--parser` there is none."""
    reply_keys: tuple[str, ...]
    id_seed: str | None
    truncated: bool

    def run(self, given: Lines) -> Results:
        written, statuses, complaints = [], [], []
        for number, line in enumerate(given.lines, given.first_line):
            if line.strip():
                record: dict[str, Any] = {"line": number}
                try:
                    self._fill(record, number, line)
                except peg.Error as error:
                    record |= {"status": _INVALID, "error": str(error)}
                    complaints.append(f"line {number}: {error}")
                written.append(json_line(record))
                statuses.append(record["status"])
        return Results(given.size, "".join(written), Counter(statuses), complaints)

    def _fill(self, record: dict[str, Any], number: int, line: bytes) -> None:
        """Adds a line's result to its record, which has the id even if this raises."""
        row = inputs.decode_json(line, "the line")
        row = row if type(row) is dict else {self.reply_keys[0]: row}
        if isinstance(id := row.get("id"), (str, int)) or (type(id) is float and math.isfinite(id)):
            record["id"] = id
        reply = self._reply(row)
        own_request = inputs.request_fields(row)
        own_request.pop(self.reply_keys[0], None)  # `--field` may name a key such as `prompt`.
        parser = self.source.parser(**own_request) if self.source and own_request else self.usual_parser
        message = parser.parse(
            reply,
            id_seed=None if self.id_seed is None else f"{self.id_seed} {number}",
            truncated=self.truncated or row.get("truncated") is True or row.get("finish_reason") == "length",
        )
        record["status"] = message.status
        record |= message.to_openai()
        record |= remarks(message)

    def _reply(self, row: dict[str, Any]) -> str:
        if isinstance(reply := next((row[key] for key in self.reply_keys if key in row), None), str):
            return reply
        keys = " or ".join(map(repr, self.reply_keys))
        raise peg.Error(f"expected a string, or an object with one under {keys} (--field names the key)")


def run(arguments: Namespace) -> int:
    source = inputs.read_source(arguments) if arguments.parser is None else None
    parser = source.parser() if source else inputs.read_chat_parser(arguments)
    reply_keys = ("reply", "text", "output") if arguments.field is None else (arguments.field,)
    job = Job(parser, source, reply_keys, arguments.id_seed, arguments.truncated)
    with closing(_results(job, _read_lines(arguments.reply), arguments.jobs)) as results:
        size = 0 if arguments.reply == inputs.STANDARD_INPUT else Path(arguments.reply).stat().st_size
        counts = _print(results, Progress(size))
    note(", ".join(f"{counts[status]:,} {status}" for status in (*Status, _INVALID)))
    return 1 if counts[_INVALID] else 0


def _read_lines(path: str) -> Iterator[Lines]:
    first_line = 1
    for data in inputs.read_whole_lines(path):
        yield Lines(first_line, lines := data.splitlines(), len(data))
        first_line += len(lines)


def _print(all_results: Iterable[Results], progress: Progress) -> Counter[str]:
    counts: Counter[str] = Counter()
    bytes_read = 0
    try:
        for results in all_results:
            if results.complaints or sys.stdout.isatty():
                progress.clear()
            write(results.output)
            for complaint in results.complaints:
                note(complaint)
            counts += results.counts
            bytes_read += results.bytes_read
            progress.show(bytes_read, counts.total())
    finally:
        progress.clear()
    return counts


def _results(job: Job, all_lines: Iterable[Lines], jobs: int | None) -> Generator[Results, None, None]:
    if jobs is None or jobs == 1:
        yield from map(job.run, all_lines)
    else:
        from chat_formats.cli.workers import map_in_order  # Its pool of processes is slow to import.

        yield from map_in_order(job.run, all_lines, jobs)
