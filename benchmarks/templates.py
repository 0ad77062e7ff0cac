"""CPU time from a template's text to a prompt and a parsed reply, beside transformers' first prompt.

python -m benchmarks.templates [FOLDER...]     (by default, templates/ under PEG_TEST_DATA)

Each figure comes from a new process, which has imported both libraries and used neither.
"""

import gc
import multiprocessing
import os
import statistics
import sys
import warnings
from pathlib import Path

import jinja2
from transformers.utils.chat_template_utils import render_jinja_template

from benchmarks.timing import timed
from chat_formats import from_template

TOKENS = {"bos_token": "<s>", "eos_token": "</s>"}
VARIABLES = {"add_generation_prompt": True, "functions": "[]", "datetime": ""}  # FireFunction needs these.
MESSAGES = [{"role": "user", "content": "Will it rain in Oslo?"}]
CITY = {"properties": {"city": {"type": "string", "description": "Its name."}}, "required": ["city"]}
FUNCTION = {"name": "forecast", "description": "The weather.", "parameters": {"type": "object", **CITY}}
TOOLS = [{"type": "function", "function": FUNCTION}]
OTHER = Path(__file__).parent.parent / "examples" / "chat_template.jinja"
ROUNDS = 3


def theirs(text):
    """What `apply_chat_template` runs. A template that it refuses has still been compiled."""
    try:
        render_jinja_template([MESSAGES], TOOLS, chat_template=text, **TOKENS, **VARIABLES)
    except (jinja2.TemplateError, TypeError):
        return


def ours(text):
    chat_format = from_template(text, **TOKENS)
    _, parser = chat_format.prepare(MESSAGES, TOOLS if chat_format.has_calls else None, **VARIABLES)
    parser.parse("No, it will stay dry.")


def milliseconds(run, earlier, text):
    """The time of `run` in a new process, after it has run on the `earlier` templates."""
    with multiprocessing.get_context("fork").Pool(1) as process:
        process.map(run, earlier)
        return process.apply(_timed, (run, text)) * 1000


def _timed(run, text):
    return timed(lambda: run(text))[0]


def measure(text):
    cases = {
        "transformers": (theirs, []),
        "first": (ours, []),
        "after another": (ours, [OTHER.read_text(encoding="utf-8")]),
        "again": (ours, [text]),
    }
    return {label: min(milliseconds(*case, text) for _ in range(ROUNDS)) for label, case in cases.items()}


def main():
    warnings.simplefilter("ignore")
    folders = [*map(Path, sys.argv[1:])] or [Path(os.environ["PEG_TEST_DATA"], "templates")]
    paths = [path for folder in folders for path in sorted(folder.glob("*.jinja"))]
    gc.freeze()  # Else the collector of each new process would copy all of its parent's memory.
    rows = {path.stem: measure(path.read_text(encoding="utf-8")) for path in paths}
    labels = list(next(iter(rows.values())))
    medians = {label: statistics.median(row[label] for row in rows.values()) for label in labels}
    print(f"{'CPU ms':<28}" + "".join(f"{label:>15}" for label in labels))
    for name, row in (rows | {"median": medians}).items():
        print(f"{name:<28}" + "".join(f"{value:>15.2f}" for value in row.values()))
    for label in ("first", "after another"):
        print(f"{label}: {medians[label] / medians['transformers']:.1f} times transformers' first prompt")


if __name__ == "__main__":
    main()
