"""Shares work among processes, and gives the results in order."""

from __future__ import annotations

import multiprocessing
import os
import signal
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import BrokenExecutor, Future, ProcessPoolExecutor
from queue import Queue
from threading import Thread
from typing import Any, TypeVar

import peg

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")

_ITEMS_AHEAD_PER_JOB = 2


def map_in_order(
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
