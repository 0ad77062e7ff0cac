"""Time to compile real schemas to GBNF text, and the size of that text.

    python -m benchmarks.schemas [FILE]

FILE has a JSON object a line, each with a `schema`. The default is the sample of MaskBench in the folder
that PEG_TEST_DATA names. Each schema is compiled once a mode, and each mode runs in a new process.
"""

import gc
import gzip
import json
import os
import statistics
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from pathlib import Path

import peg
from tests.support.hostile_schemas import HOSTILE


def measure(path: Path, closed: bool) -> str:
    data = path.read_bytes()
    lines = (gzip.decompress(data) if path.suffix == ".gz" else data).splitlines()
    peg.Grammar.from_schema(True)  # Imports the emitter.
    gc.freeze()
    times, sizes = [], []
    for line in lines:
        schema = json.loads(line)["schema"]
        start = time.process_time()
        try:
            sizes.append(len(peg.Grammar.from_schema(schema, closed=closed).text.encode()) / 1000)
        except peg.Error:
            continue
        finally:
            times.append((time.process_time() - start) * 1000)
    return f"| `closed={closed}` | {len(sizes)} of {len(times)} | {spread(times)} | {spread(sizes)} |"


def hostile_seconds(name: str) -> float:
    schema = HOSTILE[name]()
    start = time.process_time()
    with suppress(peg.Error):
        peg.Grammar.from_schema(schema, closed=False)
    return time.process_time() - start


def spread(values: list[float]) -> str:
    figures = statistics.median(values), statistics.quantiles(values, n=10)[-1], max(values)
    return " / ".join(f"{figure:,.1f}" for figure in figures)


def main() -> None:
    path = Path(sys.argv[1]) if sys.argv[1:] else Path(os.environ["PEG_TEST_DATA"], "schema-bench.jsonl.gz")
    print("| mode | compiled | CPU ms: median / 90% / worst | KB: median / 90% / worst |\n|---|---|---|---|")
    for closed in True, False:
        with ProcessPoolExecutor(1) as process:
            print(process.submit(measure, path, closed).result())
    seconds, name = max((hostile_seconds(name), name) for name in HOSTILE)
    print(f"\nSlowest of {len(HOSTILE)} hostile schemas: {seconds:.1f} s ({name})")


if __name__ == "__main__":
    main()
