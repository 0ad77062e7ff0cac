"""Each format beside `qwen3`, time and memory in proportion to the job, and replies that are made to hurt.

python -m benchmarks.scaling
"""

import gc
import json
import time
import tracemalloc
from itertools import count, product

import chat_formats
from benchmarks.parsing_workloads import CODE, chunked, repeated, tools
from benchmarks.timing import race
from tests.support.hostile_replies import hostile_prose, hostile_replies
from tests.support.replies import CORE, REPLIES, TOOLS


def streamed(parser, chunks):
    stream = parser.stream()
    for chunk in chunks:
        stream.feed(chunk)
    stream.finish()
    return stream.message


def with_argument(name, size):
    """The format's sample reply, with source code for the city, written as the format writes a string."""
    code, reply = repeated(CODE, size), REPLIES[name]
    if '"Oslo"' in reply:
        return code, reply.replace('"Oslo"', json.dumps(code))
    return code, reply.replace("'Oslo'", repr(code)) if "'Oslo'" in reply else reply.replace("Oslo", code)


def whole_costs():
    def runner(name, size):
        parser, reply = chat_formats.get(name).parser(TOOLS), with_argument(name, size)[1]
        return lambda: reply, parser.parse

    print("| a whole reply, over `qwen3` | short | 4 KB |\n|---|---|---|")
    for name in sorted(REPLIES):
        costs = (race({"own": runner(name, size), "qwen3": runner("qwen3", size)}) for size in (9, 4_000))
        print(f"| {name} | {' | '.join(f'{own / other:.1f}' for own, other in map(dict.values, costs))} |")


def chunk_costs():
    print("\n| microseconds a chunk | 4 KB | 400 KB | ratio |\n|---|---|---|---|")
    for name in CORE:
        parser, runners = chat_formats.get(name).parser(TOOLS), {}
        for size in (4_000, 400_000):
            code, reply = with_argument(name, size)
            chunks = chunked(reply)
            assert json.loads(streamed(parser, chunks).tool_calls[0].arguments)["city"] == code
            # The short reply runs a hundred times, so that both meet the same noise.
            batch = [chunks] * (400_000 // size)
            runners[len(chunks) * len(batch), size] = (
                batch.copy,
                lambda b, p=parser: [streamed(p, c) for c in b],
            )
        short, long = (1e6 * cost / chunks for (chunks, _), cost in race(runners).items())
        print(f"| {name} | {short:.2f} | {long:.2f} | {long / short:.2f} |", flush=True)


def peak_bytes(run):
    tracemalloc.start()
    run(None)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def jobs(scale):
    coder = chat_formats.get("qwen3-coder")
    parser, serial = coder.parser(TOOLS), count()
    long, calls = with_argument(coder.name, 400_000 * scale)[1], REPLIES[coder.name] * 100 * scale
    long_chunks, call_chunks = chunked(long), chunked(calls)
    return {
        "a 4 MB reply, whole": lambda _: parser.parse(long),
        "a 4 MB reply, streamed": lambda _: streamed(parser, long_chunks),
        "1,000 calls, whole": lambda _: parser.parse(calls),
        "1,000 calls, streamed": lambda _: streamed(parser, call_chunks),
        "500 tools, parser and grammar": lambda _: coder.parser(
            tools(50 * scale, f"t{next(serial)}")
        ).grammar(),
    }


def tenfold():
    print("\n| job | ms | times a tenth of it | peak MB | times a tenth of it |\n|---|---|---|---|---|")
    for (label, small), large in zip(jobs(1).items(), jobs(10).values(), strict=True):
        little, much = race({run: (lambda: None, run) for run in (small, large)}).values()
        low, high = peak_bytes(small), peak_bytes(large)
        print(
            f"| {label} | {1e3 * much:,.0f} | {much / little:.1f} | {high / 2**20:.1f} | {high / low:.1f} |"
        )


def hostile():
    gc.freeze()  # Each reply is timed once, so a pass over all that the other jobs have left would count.
    worst = {}
    for name, mend in product(("qwen3", "qwen3.5", "gemma4", "ministral3"), (False, True)):
        parser = chat_formats.get(name).parser(TOOLS, mend=mend)
        small, large = (hostile_replies(name, size) | hostile_prose(name, size) for size in (10**4, 10**5))
        for label in large:
            little, much = (seconds(parser, replies[label]) for replies in (small, large))
            worst[label] = max(worst.get(label, (0,)), (much, much / little, name + " with mend" * mend))
    print("\n| a hostile reply | seconds | times a tenth of it | in the slowest format |\n|---|---|---|---|")
    for label, (much, growth, name) in worst.items():
        print(f"| {label} | {much:.2f} | {growth:.0f} | {name} |")


def seconds(parser, reply):
    start = time.process_time()
    _ = parser.parse(reply).notes
    return time.process_time() - start


if __name__ == "__main__":
    whole_costs()
    chunk_costs()
    tenfold()
    hostile()
