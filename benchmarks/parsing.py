"""Parsing speed beside transformers, SGLang and vLLM, in one run. A peer that is not installed is left out.

python -m benchmarks.parsing [--plot FILE]
"""

import argparse
import gc
import sys
import tracemalloc
from itertools import chain, count

from benchmarks import core
from benchmarks.parsing_peers import MARKERS, PEERS, Ours, TooSlow, split_at_markers, time_limit
from benchmarks.parsing_workloads import chunked, tools, workloads
from benchmarks.timing import race

SYNTAXES = ("json", "tags")
UNPLOTTED = ("nested", "40 KB reasoning")


def fault(run, parser, workload):
    """Why a parser is not timed on a workload, or `None` if it gives the right message in time."""
    try:
        with time_limit():
            reasoning, calls = run(parser)()
    except TooSlow as error:
        return str(error)
    except Exception:
        return "wrong"
    right = reasoning.strip() == workload.reasoning and calls == [("write_file", workload.arguments)]
    return None if right else "wrong"


def installed():
    workload = next(workloads("json"))
    for peer in PEERS:
        try:
            peer(workload, tools())
        except ImportError as error:
            print(f"{peer.name} is left out: {error}", file=sys.stderr)
        else:
            yield peer


def heading(unit, kinds):
    print(f"\n| {unit} | {' | '.join(kind.name for kind in kinds)} | times faster than the best |")
    print("|---" * (len(kinds) + 2) + "|")


def report(label, kinds, microseconds, faults):
    cells = [f"{microseconds[k.name]:,.2f}" if k.name in microseconds else faults[k.name] for k in kinds]
    peers = [cost for name, cost in microseconds.items() if name != Ours.name]
    ratio = f"{min(peers) / microseconds[Ours.name]:.1f}" if peers else ""
    print(f"| {label} | {' | '.join(cells)} | {ratio} |", flush=True)


def tokens(reply):
    """A marker is one token, and so one chunk, as in a real stream."""
    pieces = split_at_markers(reply)
    return [chunk for piece in pieces for chunk in ([piece] if piece in MARKERS else chunked(piece))]


def measure(kinds, workload, streamed):
    """Microseconds for a reply, or for a chunk of it, and the faults of those that are not timed."""
    chunks = tokens(workload.reply)
    given = chunks if streamed else workload.reply
    runners, faults = {}, {}
    for kind in kinds:
        driver = kind(workload, tools())
        method = driver.streamed if streamed else driver.whole

        def run(parser, method=method):
            return method(parser, given)

        if problem := fault(run, driver.open(), workload):
            faults[kind.name] = problem
        else:
            runners[kind.name] = driver.open, run
    assert Ours.name in runners
    return {
        name: 1e6 * cost / (len(chunks) if streamed else 1) for name, cost in race(runners).items()
    }, faults


def set_up(kinds, syntax):
    workload = next(workloads(syntax))
    drivers = {kind.name: kind(workload, tools()) for kind in kinds}
    seen = race({name: (lambda: None, lambda _, d=driver: d.open()) for name, driver in drivers.items()})
    report(f"{syntax}: a parser for 20 tools seen before", kinds, {k: 1e6 * v for k, v in seen.items()}, {})
    serial = count()

    def with_new_tools(kind, method, given):
        return (
            lambda: kind(workload, tools(prefix=f"new{next(serial)}")),
            lambda driver: getattr(driver, method)(driver.open(), given),
        )

    for method, given in (("whole", workload.reply), ("streamed", tokens(workload.reply))):
        new = race({kind.name: with_new_tools(kind, method, given) for kind in kinds})
        report(
            f"{syntax}: 20 new tools and a short reply, {method}",
            kinds,
            {k: 1e6 * v for k, v in new.items()},
            {},
        )


def mending(workload):
    """The time with `mend=True` over that without, whole and streamed."""

    def runner(mend, method, given):
        driver = Ours(workload, tools(), mend)
        return driver.open, lambda parser: method(driver, parser, given)

    for method, given in ((Ours.whole, workload.reply), (Ours.streamed, tokens(workload.reply))):
        costs = race({mend: runner(mend, method, given) for mend in (False, True)})
        yield f"{costs[True] / costs[False]:.2f}"


def open_streams(syntax, number=10_000):
    workload = next(workloads(syntax))
    parser = Ours(workload, tools()).open()
    begun = chunked(workload.reply[: workload.reply.index("def merge") + 20])
    tracemalloc.start()
    streams = [parser.stream() for _ in range(number)]
    for stream in streams:
        for chunk in begun:
            stream.feed(chunk)
    size = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    return f"{syntax}: {number:,} streams, each open inside an argument, hold {size / 2**20:.0f} MB."


def plot(curves, path):
    from matplotlib import pyplot

    figure, panels = pyplot.subplots(1, 2, figsize=(9, 3.4), sharey=True, layout="constrained")
    for panel, (syntax, lines) in zip(panels, curves.items(), strict=True):
        for name, points in lines.items():
            panel.loglog(
                *zip(*points, strict=True), marker="o", label=name, linewidth=3 if name == Ours.name else 1.5
            )
        panel.set(
            title=f"a call in {'JSON' if syntax == 'json' else syntax}", xlabel="characters in the reply"
        )
    panels[0].set_ylabel("microseconds a chunk")
    panels[1].legend(ncols=2)
    figure.savefig(path, dpi=110)


def main():
    cli = argparse.ArgumentParser(description=__doc__)
    cli.add_argument("--plot", help="draw cost per chunk against reply length into this file")
    path = cli.parse_args().plot
    kinds = [Ours, *installed()]
    gc.freeze()
    curves = {syntax: {kind.name: [] for kind in kinds} for syntax in SYNTAXES}
    for streamed in (False, True):
        heading(f"microseconds a {'chunk' if streamed else 'reply'}", kinds)
        for workload in chain(*map(workloads, SYNTAXES)):
            costs, faults = measure(kinds, workload, streamed)
            report(f"{workload.syntax}: {workload.label}", kinds, costs, faults)
            for name, cost in costs.items() if streamed and workload.label not in UNPLOTTED else ():
                curves[workload.syntax][name].append((len(workload.reply), cost))
    heading("microseconds a request", kinds)  # Only now has our parser cached the syntax.
    for syntax in SYNTAXES:
        set_up(kinds, syntax)
    print("\n| with mending | json, whole | json, streamed | tags, whole | tags, streamed |")
    print("|---" * 5 + "|")
    for in_json, in_tags in zip(workloads("json"), workloads("tags"), strict=True):
        print(f"| {in_json.label} | {' | '.join([*mending(in_json), *mending(in_tags)])} |")
    print("", *map(open_streams, SYNTAXES), *core.notes(), sep="\n")
    if path:
        plot(curves, path)


if __name__ == "__main__":
    main()
