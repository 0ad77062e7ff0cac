"""Time to derive a format from each template in a folder, beside the time that jinja2 takes to compile it.

python -m benchmarks.templates [FOLDER]     (by default, templates/ under PEG_TEST_DATA)
"""

import gc
import os
import statistics
import sys
from functools import partial
from pathlib import Path

import chat_formats
from benchmarks.timing import cpu_seconds
from chat_formats.templates.derive import verification
from chat_formats.templates.sandbox.environment import Template


def milliseconds(function, text, **options):
    return cpu_seconds(partial(function, **options), [text]) * 1000


def measure(text):
    gc.freeze()
    times = {"compile": milliseconds(Template, text)}
    for label, recognize in (("derive", False), ("and recognize", True)):
        verification.trial_parser.cache_clear()  # No template profits from one before it.
        times[label] = milliseconds(chat_formats.from_template, text, recognize=recognize)
    return times | {"again": milliseconds(chat_formats.from_template, text)}


def main():
    folder = Path(sys.argv[1]) if len(sys.argv) > 1 else Path(os.environ["PEG_TEST_DATA"], "templates")
    texts = {path.stem: path.read_text(encoding="utf-8") for path in sorted(folder.glob("*.jinja"))}
    for text in texts.values():  # It loads every module, as a server soon has.
        chat_formats.from_template(text + "{# warm #}")
    rows = {name: measure(text) for name, text in texts.items()}
    labels = list(next(iter(rows.values())))
    medians = {label: statistics.median(row[label] for row in rows.values()) for label in labels}
    print(f"{'CPU ms':<28}" + "".join(f"{label:>15}" for label in labels))
    for name, row in (rows | {"median": medians}).items():
        print(f"{name:<28}" + "".join(f"{value:>15.2f}" for value in row.values()))
    print(
        f"A whole derivation takes {medians['and recognize'] / medians['compile']:.1f} times the compiling."
    )


if __name__ == "__main__":
    main()
