"""Time to use a document with new tools, over that of `json.loads` and a local parser, in each format.

python -m benchmarks.documents [FORMAT ...]
"""

import gc
import json
import statistics
import sys
from collections import defaultdict
from itertools import count, product

import chat_formats
import peg
from benchmarks.parsing_workloads import chunked, tools
from benchmarks.timing import race
from chat_formats import ChatParser
from tests.support.replies import REPLIES, TOOLS

SIZES = (1, 20, 200)
REQUESTS = count()


def new_tools(size):
    """The tool that the replies call and some others. No two lists are equal, and neither are their first."""
    first, number = json.loads(json.dumps(TOOLS[0])), next(REQUESTS)
    first["function"]["parameters"]["description"] = f"Request {number}."
    return [first, *tools(size, prefix=f"tool_{number}")[1:]]


def as_sent(parser):
    return parser.to_json()


def written_again(parser):
    return json.dumps(json.loads(parser.to_json()), indent=1, sort_keys=True)


def stream(parser, reply):
    reader = parser.stream()
    for chunk in chunked(reply):
        reader.feed(chunk)
    reader.finish()


USES = {
    "parse": (as_sent, ChatParser.from_json, ChatParser.parse),
    "parse, written again": (written_again, ChatParser.from_json, ChatParser.parse),
    "stream": (as_sent, ChatParser.from_json, stream),
    "grammar": (as_sent, ChatParser.from_json, lambda parser, _: parser.grammar()),
    "arena": (lambda parser: parser.arena.to_json(), peg.Arena.from_json, lambda *_: None),
}
"""How the document is written, how it is loaded, and what is done with the parser."""


def ratios(name, mend, size):
    chat_format, reply = chat_formats.get(name), REPLIES[name]

    def request():
        return new_tools(size), write(chat_format.parser(new_tools(size), mend=mend))

    def local(given):
        json.loads(given[1])
        use(chat_format.parser(given[0], mend=mend), reply)

    def loaded(given):
        use(load(given[1]), reply)

    for row, steps in USES.items():
        write, load, use = steps
        if row != "grammar" or size < max(SIZES):  # The tools' schemas would take all the time.
            times = race({"loaded": (request, loaded), "local": (request, local)}, most_repeats=3)
            yield row, times["loaded"] / times["local"]

    write = as_sent
    sending = (lambda: chat_format.parser(new_tools(size), mend=mend), as_sent)
    times = race({"to_json": sending, "local": (request, local)}, most_repeats=3)
    yield "to_json alone", times["to_json"] / times["local"]


def main():
    names = sys.argv[1:] or [name for name in REPLIES if chat_formats.get(name).has_calls]
    rows = defaultdict(dict)
    for name, mend, size in product(names, (False, True), SIZES):
        gc.freeze()  # As a server does once it has started.
        for row, ratio in ratios(name, mend, size):
            rows[row, size][f"{name}, mending" if mend else name] = ratio
    for (row, size), by_name in sorted(rows.items()):
        worst, median = max(by_name, key=by_name.get), statistics.median(by_name.values())
        print(f"{row:<22}{size:>4} tools   median {median:.2f}, worst {by_name[worst]:.2f} ({worst})")


if __name__ == "__main__":
    main()
