"""Time of `prepare` over that of transformers' `apply_chat_template`, on each real template that has calls.

python -m benchmarks.prompts [FOLDER]     (by default, every templates/ under PEG_TEST_DATA)
"""

import gc
import os
import random
import statistics
import sys
import textwrap
import warnings
from functools import partial
from pathlib import Path

import jinja2
from transformers import AutoTokenizer

import chat_formats
import peg
from benchmarks.timing import race

CODE = Path(textwrap.__file__).read_text(encoding="utf-8")
TEXT = {"type": "string", "description": "A path such as <folder>/<name>, or what to write there."}
SCHEMA = {"type": "object", "properties": {"path": TEXT, "text": TEXT}, "required": ["path", "text"]}
TOOLS = [
    {"type": "function", "function": {"name": f"tool_{n}", "description": CODE[:600], "parameters": SCHEMA}}
    for n in range(20)
]


def conversation(count, length):
    """An agent's loop. Short texts are the harder case: the check for losses renders them a second time."""
    rng = random.Random(0)

    def text():
        return CODE[(start := rng.randrange(len(CODE) - length)) : start + length].strip() or "ok"

    messages = [{"role": "system", "content": text()}, {"role": "user", "content": text()}]
    while len(messages) < count:
        function = {"name": "tool_0", "arguments": {"path": "a.py", "text": text()}}
        call = {"id": f"c{len(messages):08}", "type": "function", "function": function}
        messages.append({"role": "assistant", "content": "", "tool_calls": [call]})
        messages.append({"role": "tool", "tool_call_id": call["id"], "content": text()})
    return messages


def ratio(tokenizer, messages, tools, as_ids):
    chat_format = chat_formats.from_template(tokenizer)

    def ours(_):
        prompt, _ = chat_format.prepare(messages, tools)
        return prompt.tokens(tokenizer) if as_ids else prompt

    theirs = partial(tokenizer.apply_chat_template, tools=tools, add_generation_prompt=True, tokenize=as_ids)
    ours(None), theirs(messages)
    gc.freeze()  # As a server does once it has started.
    times = race({"ours": (list, ours), "theirs": (lambda: messages, theirs)}, rounds=2)
    return times["ours"] / times["theirs"]


def main():
    warnings.simplefilter("ignore")
    folder = Path(sys.argv[1] if len(sys.argv) > 1 else os.environ["PEG_TEST_DATA"])
    tokenizer = AutoTokenizer.from_pretrained("ibm-granite/granite-4.0-350m", model_max_length=10**9)
    rows = {"2 short messages, no tools": (conversation(2, 12), None, False)}
    for count in (10, 100, 400):
        rows[f"{count} long messages"] = (conversation(count, 800), TOOLS, False)
        rows[f"{count} short messages"] = (conversation(count, 12), TOOLS, False)
    rows["100 long messages, as ids"] = (conversation(100, 800), TOOLS, True)
    ratios = {row: {} for row in rows}
    for path in sorted(folder.rglob("*.jinja")):
        tokenizer.chat_template = path.read_text(encoding="utf-8")
        if chat_formats.from_template(tokenizer).has_calls:
            try:
                measured = {row: ratio(tokenizer, *request) for row, request in rows.items()}
            except (peg.Error, jinja2.TemplateError, TypeError):  # It needs more than transformers gives it.
                continue
            for row, value in measured.items():
                ratios[row][path.stem] = value
    for row, by_name in ratios.items():
        worst = max(by_name, key=by_name.get)
        median = statistics.median(by_name.values())
        print(f"{row:<28} median {median:.2f} of {len(by_name)}, worst {by_name[worst]:.2f} ({worst})")


if __name__ == "__main__":
    main()
