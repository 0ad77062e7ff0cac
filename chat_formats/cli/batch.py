"""`parse --jsonl`: parses any number of replies in constant memory, in order, on one process or several."""

from __future__ import annotations

import math
import multiprocessing
import os
import signal
import sys
from argparse import Namespace
from collections import Counter
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import BrokenExecutor, Future, ProcessPoolExecutor
from contextlib import closing
from pathlib import Path
from queue import Queue
from threading import Thread
from typing import Any, TypeVar

from attrs import define, field, frozen

import peg
from chat_formats import ChatParser, Message, Status
from chat_formats.cli import inputs
from chat_formats.cli.output import Progress, json_line, note, remarks, write

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")

_INVALID = "invalid"
_ITEMS_AHEAD_PER_JOB = 2


@frozen
class Lines:
    """Some whole lines of the input, which one process parses together."""

    first_line: int
    data: bytes


@define
class Results:
    """What some `Lines` gave: the text to print, a count of each status, and the errors of invalid lines."""

    bytes_read: int
    output: str = ""
    counts: Counter[str] = field(factory=Counter)
    complaints: list[str] = field(factory=list)


@frozen
class Job:
    """The options with which each line is parsed. Each worker process gets a copy."""

    usual_parser: ChatParser
    source: inputs.FormatAndRequest | None
    """It makes the parser for a line that has a request of its own. With `--parser` there is none."""
    reply_keys: tuple[str, ...]
    id_seed: str | None
    truncated: bool

    def run(self, lines: Lines) -> Results:
        results, written = Results(len(lines.data)), []
        for number, line in enumerate(lines.data.splitlines(), lines.first_line):
            if line.strip():
                record = self._record(number, line)
                written.append(json_line(record))
                results.counts[record["status"]] += 1
                if record["status"] == _INVALID:
                    results.complaints.append(f"line {number}: {record['error']}")
        results.output = "".join(written)
        return results

    def _record(self, number: int, line: bytes) -> dict[str, Any]:
        record: dict[str, Any] = {"line": number}
        try:
            row = inputs.decode_json(line, "the line")
            row = row if isinstance(row, dict) else {self.reply_keys[0]: row}
            if isinstance(row.get("id"), str | int | float) and row["id"] not in (math.inf, -math.inf):
                record["id"] = row["id"]
            message = self._parse(number, row)
        except peg.Error as error:
            return record | {"status": _INVALID, "error": str(error)}
        return record | {"status": message.status} | message.to_openai() | remarks(message)

    def _parse(self, number: int, row: dict[str, Any]) -> Message:
        reply = next((row[key] for key in self.reply_keys if key in row), None)
        if not isinstance(reply, str):
            keys = " or ".join(map(repr, self.reply_keys))
            raise peg.Error(f"expected a string, or an object with one under {keys} (--field names the key)")
        own_request = inputs.request_fields(row)
        parser = self.source.parser(**own_request) if self.source and own_request else self.usual_parser
        return parser.parse(
            reply,
            id_seed=None if self.id_seed is None else f"{self.id_seed} {number}",
            truncated=self.truncated or row.get("truncated") is True or row.get("finish_reason") == "length",
        )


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
        yield Lines(first_line, data)
        first_line += len(data.splitlines())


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
        yield from _map_in_order(job.run, all_lines, jobs)


def _map_in_order(
    function: Callable[[_Item], _Result], items: Iterable[_Item], jobs: int
) -> Generator[_Result, None, None]:
    """Maps a function over items on `jobs` processes, which end when this one does.

    A thread submits the items, so each result is yielded when it is ready, even while `items` waits for
    input.
    """
    pool = ProcessPoolExecutor(jobs, initializer=_start_worker, initargs=(function,))
    pending: Queue[Future[_Result] | Exception | None] = Queue(jobs * _ITEMS_AHEAD_PER_JOB)

    def submit_all() -> None:
        try:
            for item in items:
                pending.put(pool.submit(_run_in_worker, item))
            pending.put(None)
        except Exception as error:
            pending.put(error)

    try:
        pool.submit(int).result()  # The workers are forked now, while there is only one thread.
        Thread(target=submit_all, daemon=True).start()
        while (outcome := pending.get()) is not None:
            if isinstance(outcome, Exception):
                raise outcome
            yield outcome.result()
    except BrokenExecutor:
        raise peg.Error("a worker process was killed; the lines printed so far are whole") from None
    finally:
        pool.shutdown(cancel_futures=True)


_worker_function: Callable[[Any], Any]


def _start_worker(function: Callable[[Any], Any]) -> None:
    global _worker_function
    _worker_function = function
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent, which ends the pool.
    Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    """Ends this worker when its parent ends. If that was killed, the worker would hold its output open."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _run_in_worker(item: Any) -> Any:
    return _worker_function(item)
