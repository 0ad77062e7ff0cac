"""The `peg-gbnf` command.

`arguments` reads the flags and picks a function of `commands`, which gets its files and parsers from `inputs`
and prints through `output`. `batch` is `parse --jsonl`.
"""

import io
import os
import sys
from collections.abc import Sequence

import peg
from chat_formats.cli.arguments import read_arguments
from chat_formats.cli.output import note

_ERROR = 2
_INTERRUPTED = 130  # A shell reports this status for SIGINT.
_PIPE_CLOSED = 141  # A shell reports this status for SIGPIPE.


def main(argv: Sequence[str] | None = None) -> int:
    """Runs the command, and returns its exit status."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            # A lone surrogate then comes out as JSON's own escape for it.
            stream.reconfigure(encoding="utf-8", errors="backslashreplace", newline="\n")
    try:
        arguments = read_arguments(argv)
        status: int = arguments.run(arguments)
        return status
    except KeyboardInterrupt:
        return _INTERRUPTED
    except BrokenPipeError:
        _drop_output()
        return _PIPE_CLOSED
    except OSError as error:
        note(f"error: {error.filename}: {error.strerror}" if error.filename else f"error: {error}")
        return _ERROR
    except peg.Error as error:
        note(f"error: {error}")
        return _ERROR


def _drop_output() -> None:
    """Sends standard output nowhere. Python flushes it on exit, and would complain of the closed pipe."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
