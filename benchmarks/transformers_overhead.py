"""Tokens a second through `model.generate`, with and without the logits processor.

    python -m benchmarks.transformers_overhead

Both sides write the same tokens, so that the model does the same work: a last processor dictates a reply
with reasoning and a call. Runs alternate, on one thread, and are timed in CPU seconds. Since runs differ by
more than the processor costs, its own share of a run is given too.
"""

import json
import statistics
import time
from pathlib import Path

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

import chat_formats
import peg
from chat_formats.adapters.transformers import GrammarProcessor

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
EXAMPLES = Path(__file__).parent.parent / "examples"
PROMPT = "<|im_start|>user\nWhat is the weather in Paris?<|im_end|>\n<|im_start|>assistant\n"
ROUNDS = 5


def run(model, inputs, reply: list[int], processor: GrammarProcessor | None) -> tuple[float, float]:
    """Seconds in all, and in the processor."""
    tokens, inside = iter(reply), 0.0

    def dictate(input_ids, scores):
        nonlocal inside
        if processor:
            start = time.process_time()
            scores = processor(input_ids, scores)
            inside += time.process_time() - start
        scores[0, next(tokens)] += 1e4
        return scores

    start = time.process_time()
    ids = model.generate(**inputs, logits_processor=[dictate], max_new_tokens=len(reply), do_sample=False)
    seconds = time.process_time() - start
    assert ids[0, -len(reply) :].tolist() == reply
    return seconds, inside


def main() -> None:
    torch.set_num_threads(1)
    tokenizer = AutoTokenizer.from_pretrained(MODEL)
    model = AutoModelForCausalLM.from_pretrained(MODEL, dtype="float32")
    vocabulary = peg.Vocabulary.from_tokenizer(tokenizer)
    grammar = chat_formats.get("qwen3").parser(json.loads((EXAMPLES / "tools.json").read_bytes())).grammar()
    inputs = tokenizer(PROMPT, return_tensors="pt")
    reply = [*tokenizer.encode((EXAMPLES / "reply.txt").read_text()), tokenizer.eos_token_id]

    run(model, inputs, reply, None)
    plain, constrained = [], []
    for _ in range(1 + ROUNDS):
        plain.append(run(model, inputs, reply, None))
        constrained.append(run(model, inputs, reply, GrammarProcessor(grammar, vocabulary)))

    print(f"{len(reply)} tokens, a vocabulary of {len(vocabulary):,}")
    for name, runs in {
        "without": plain,
        "with, cold": constrained[:1],
        "with, warm": constrained[1:],
    }.items():
        seconds, inside = map(statistics.median, zip(*runs, strict=True))
        cost = f"{inside / len(reply) * 1e3:.2f} ms a token, {inside / seconds:.1%} of the run"
        print(
            f"{name:<11}{len(reply) / seconds:6.2f} tokens/s" + (f"; the processor: {cost}" if inside else "")
        )


if __name__ == "__main__":
    main()
