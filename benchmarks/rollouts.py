"""Time of a rollout over that of `apply_chat_template(tokenize=True)`, on each real template that has calls.

python -m benchmarks.rollouts [PATTERN]     (by default, every template under PEG_TEST_DATA)

With the package `renderers` installed, its hand-written code runs beside ours for the models that it has.
"""

import copy
import gc
import os
import re
import statistics
import sys
import warnings
from collections import defaultdict
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

import jinja2
from transformers import AutoTokenizer

import chat_formats
import peg
from benchmarks.prompts import TOOLS, conversation
from benchmarks.timing import race

WORKLOADS = {
    "12 characters, 1 tool": (12, 1),
    "200 characters, 5 tools": (200, 5),
    "800 characters, 20 tools": (800, 20),
}
PEERS = {
    "qwen3": "Qwen3RendererConfig",
    "qwen3.5": "Qwen35RendererConfig",
    "glm-4.6": "GLM45RendererConfig",
    "kimi-k2": "KimiK2RendererConfig",
    "minimax-m2": "MiniMaxM2RendererConfig",
}
MARKER = re.compile(
    r"<[|｜][^\s<>]+[|｜]>|</?[\w:]*(?:think|tool_call|tool_response|arg_\w+)>|\]~!?b[][]|\[gMASK\]|<sop>"
)


def tokenizer_for(plain, path):
    """One real vocabulary serves all templates, with the markers of each as its added tokens."""
    tokenizer = copy.deepcopy(plain)
    tokenizer.chat_template = text = path.read_text(encoding="utf-8")
    stop = map(str.strip, chat_formats.from_template(text, eos_token=plain.eos_token).stop)
    tokenizer.add_tokens(sorted({*MARKER.findall(text), *stop, "<|endoftext|>"}), special_tokens=True)
    return tokenizer


def appending(tokenizer, peer, length, tools):
    """The hundredth round: the sampled ids are parsed, and a result is added."""
    *before, reply, result = messages = conversation(202, length)
    chat_format = chat_formats.from_template(tokenizer)
    rollout = chat_format.rollout(before, tools, tokenizer=tokenizer)
    prompt, sampled = rollout.ids, chat_format.write(reply, before, tools).tokens(tokenizer)

    def ours(branch):
        (call,) = branch.add_reply(sampled).tool_calls
        branch.add([result | {"tool_call_id": call.id}])
        return branch.ids

    def peers(_):
        peer.parse_response(sampled, tools=tools)
        return peer.bridge_to_next_turn(prompt, sampled, [result], tools=tools).token_ids

    return messages, (rollout.copy, ours), (list, peers)


def example(tokenizer, peer, length, tools):
    """The ids and the mask of a conversation in which the assistant has 20 turns."""
    messages = conversation(42, length)[:-1]
    chat_format = chat_formats.from_template(tokenizer)

    def ours(_):
        rollout = chat_format.rollout(messages, tools, tokenizer=tokenizer)
        return rollout.ids, rollout.mask

    def peers(_):
        return import_module("renderers").build_training_sample(peer, messages, tools=tools)

    return messages, (list, ours), (list, peers)


def ratios(job, tokenizer, peer, length, count):
    messages, ours, peers = job(tokenizer, peer, length, TOOLS[:count])
    theirs = partial(tokenizer.apply_chat_template, tools=TOOLS[:count], tokenize=True)
    runners = {"ours": ours, "transformers": (lambda: messages, theirs)} | (
        {"renderers": peers} if peer else {}
    )
    for prepare, run in runners.values():
        run(prepare())
    gc.freeze()
    times = race(runners, rounds=3)
    return {name: time / times["transformers"] for name, time in times.items()}


def peer_for(name, tokenizer):
    if name not in PEERS or not find_spec("renderers"):
        return None
    renderers = import_module("renderers")
    return renderers.create_renderer(tokenizer, getattr(renderers, PEERS[name])())


def main():
    warnings.simplefilter("ignore")
    plain = AutoTokenizer.from_pretrained("ibm-granite/granite-4.0-350m", model_max_length=10**9)
    rows = defaultdict(dict)
    for path in sorted(Path(os.environ["PEG_TEST_DATA"]).rglob(f"{''.join(sys.argv[1:]) or '*'}.jinja")):
        tokenizer = tokenizer_for(plain, path)
        if not chat_formats.from_template(tokenizer).has_calls:
            continue
        peer = peer_for(path.stem, tokenizer)
        for job in (appending, example):
            for workload, sizes in WORKLOADS.items():
                try:
                    rows[f"{job.__name__}, {workload}"][path.stem] = ratios(job, tokenizer, peer, *sizes)
                except (
                    peg.Error,
                    jinja2.TemplateError,
                    TypeError,
                ):  # It needs more than transformers gives it.
                    continue
    for row, by_name in rows.items():
        ours = {name: each["ours"] for name, each in by_name.items()}
        worst = sorted(ours, key=ours.get, reverse=True)[:3]
        print(f"{row:<36} median {statistics.median(ours.values()):.3f} of {len(ours)}, worst", end=" ")
        print(*(f"{ours[name]:.2f} ({name})" for name in worst), sep=", ")
        for name, each in by_name.items():
            if "renderers" in each:
                print(f"    {name:<12} ours {each['ours']:.3f}, renderers {each['renderers']:.3f}")


if __name__ == "__main__":
    main()
