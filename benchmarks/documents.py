"""Time to use a document with new tools, over that of `json.loads` and a local parser, in each format.

python -m benchmarks.documents [FORMAT ...]
"""

import copy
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
    """The tool that the replies call, with a schema that is new each time, and others with new names."""
    first, number = copy.deepcopy(TOOLS[0]), next(REQUESTS)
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


ROWS = {
    "parse": (as_sent, ChatParser.from_json, ChatParser.parse),
    "parse, written again": (written_again, ChatParser.from_json, ChatParser.parse),
    "stream": (as_sent, ChatParser.from_json, stream),
    "grammar": (as_sent, ChatParser.from_json, lambda parser, _: parser.grammar()),
    "arena": (lambda parser: parser.arena.to_json(), peg.Arena.from_json, peg.Arena.parse),
}
"""How the document is written, how it is loaded, and what is done with the result and the reply."""


def ratios(row, name, mend, size):
    """Those of using a document, and of writing it."""
    chat_format, reply, (write, load, use) = chat_formats.get(name), REPLIES[name], ROWS[row]

    def parser():
        return chat_format.parser(new_tools(size), mend=mend)

    def local(given):
        listed, document = given
        json.loads(document)
        made = chat_format.parser(listed, mend=mend)
        use(made.arena if row == "arena" else made, reply)

    runners = {
        "local": (lambda: (new_tools(size), write(parser())), local),
        "loaded": (lambda: write(parser()), lambda document: use(load(document), reply)),
    }
    if row == "parse":
        runners["to_json"] = parser, as_sent
    times = race(runners, rounds=4, most_repeats=2)
    yield row, times["loaded"] / times["local"]
    if "to_json" in times:
        yield "to_json alone", times["to_json"] / times["local"]


def main():
    names = sys.argv[1:] or [name for name in REPLIES if chat_formats.get(name).has_calls]
    rows = defaultdict(dict)
    for name, mend, size, row in product(names, (False, True), SIZES, ROWS):
        if row != "grammar" or size < max(SIZES):  # The tools' schemas would take all the time.
            gc.freeze()  # As a server does once it has started.
            for label, ratio in ratios(row, name, mend, size):
                rows[label, size][f"{name}, mending" if mend else name] = ratio
    for (row, size), by_name in sorted(rows.items()):
        worst, median = max(by_name, key=by_name.get), statistics.median(by_name.values())
        print(f"{row:<22}{size:>4} tools   median {median:.2f}, worst {by_name[worst]:.2f} ({worst})")


if __name__ == "__main__":
    main()
