"""CPU time, measured so that a busy machine changes the ratios little."""

import gc
import math
import time

ROUNDS = 9
ROUND_SECONDS = 0.01


def cpu_seconds(run, inputs):
    gc.collect(1)
    start = time.process_time()
    for given in inputs:
        run(given)
    return (time.process_time() - start) / len(inputs)


def race(runners, rounds=ROUNDS, most_repeats=500):
    """The best CPU time of each `(prepare, run)`. They take turns, so that all meet the same noise."""
    best = {name: cpu_seconds(run, [prepare()]) for name, (prepare, run) in runners.items()}
    for _ in range(rounds):
        for name, (prepare, run) in runners.items():
            if best[name] < 1:
                repeats = min(most_repeats, math.ceil(ROUND_SECONDS / max(best[name], 1e-6)))
                best[name] = min(best[name], cpu_seconds(run, [prepare() for _ in range(repeats)]))
    return best


def timed(run):
    started = time.thread_time()
    result = run()
    return time.thread_time() - started, result
