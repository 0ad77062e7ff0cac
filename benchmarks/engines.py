"""What our grammar costs xgrammar and llguidance, over what their own grammar for the same tools does.

    python -m benchmarks.engines [FORMAT...]

Needs both engines and transformers. Above 1 we are slower. Set-up is all from the tools to the first mask:
for us the parser, its grammar, the adapter and the engine. Each format has a new process.
xgrammar warns on standard error where its own tag ignores a bound.
"""

import gc
import json
import multiprocessing
import random
import statistics
import sys
from functools import partial

import llguidance.hf
import llguidance.numpy
import xgrammar
from transformers import AutoTokenizer

import chat_formats
import peg
from benchmarks.agent_tools import WORDS, schema
from benchmarks.parsing_workloads import CODE, PROSE, repeated
from benchmarks.timing import timed
from chat_formats.adapters.llguidance import to_lark
from chat_formats.adapters.xgrammar import to_structural_tag
from tests.support.replies import REPLIES, THOUGHT, TOOLS

TOKENIZER = "ibm-granite/granite-4.0-350m"
ROUNDS = 3
OWN_TAGS = {
    "qwen3": "qwen_3",
    "qwen3.5": "qwen_3_5",
    "glm-4.7": "glm_4_7",
    "kimi-k2": "kimi",
    "kimi-k3": "kimi_k3",
    "deepseek-r1": "deepseek_r1",
    "deepseek-v3.1": "deepseek_v3_1",
    "deepseek-v3.2": "deepseek_v3_2",
    "deepseek-v4": "deepseek_v4",
    "deepseek-v4.1": "deepseek_v4_1",
    "gpt-oss": "harmony",
    "gemma4": "gemma_4",
    "llama3": "llama",
    "mimo": "mimo",
    "minimax-m2": "minimax",
    "minimax-m3": "minimax_m3",
    "command-a-plus": "cohere",
}
"""Each format that xgrammar has a tag of its own for. Any other is held against that for Qwen3."""


class InXgrammar:
    """Each side has a compiler of its own, whose cache lasts from one request to the next."""

    name = "xgrammar"

    def __init__(self, tokenizer):
        info = xgrammar.TokenizerInfo.from_huggingface(tokenizer)
        self.compilers = [xgrammar.GrammarCompiler(info, max_threads=1) for _ in range(2)]
        self.bits = xgrammar.allocate_token_bitmask(1, info.vocab_size)

    def ours(self, name, tools):
        grammar = chat_formats.get(name).parser(tools, start=start_of(name), mend=True).grammar()
        return self._matcher(0, json.dumps(to_structural_tag(grammar)))

    def its_own(self, name, tools):
        reasons = THOUGHT in REPLIES[name]
        tag = xgrammar.get_model_structural_tag(OWN_TAGS.get(name, "qwen_3"), tools, reasoning=reasons)
        return self._matcher(1, tag.model_dump_json())

    def _matcher(self, side, tag):
        return xgrammar.GrammarMatcher(self.compilers[side].compile_structural_tag(tag))

    def step(self, matcher, token):
        matcher.fill_next_token_bitmask(self.bits)
        return matcher.accept_token(token)


class InLlguidance:
    """It has no grammars for models, so its own is Qwen3's syntax in Lark, with `%json` for the calls."""

    name = "llguidance"

    def __init__(self, tokenizer):
        self.vocabulary = peg.Vocabulary.from_tokenizer(tokenizer)
        self.tokenizer = llguidance.hf.from_tokenizer(tokenizer)
        self.bits = llguidance.numpy.allocate_token_bitmask(1, self.tokenizer.vocab_size)

    def ours(self, name, tools):
        parser = chat_formats.get(name).parser(tools, start=start_of(name), vocabulary=self.vocabulary)
        return self._matcher(to_lark(parser.grammar(), self.vocabulary))

    def its_own(self, name, tools):
        def call(function):
            members = {"name": {"const": function["name"]}, "arguments": function["parameters"] | closed}
            return {"type": "object", "properties": members, "required": [*members]} | closed

        closed = {"additionalProperties": False}
        calls = json.dumps({"anyOf": [call(tool["function"]) for tool in tools]})
        reply = 'ANY </think> ANY (<tool_call> "\\n" call "\\n" </tool_call> "\\n"?)*'
        return self._matcher(f"start: {reply}\nANY: /(?s:.)*/\ncall: %json {calls}\n")

    def _matcher(self, lark):
        return llguidance.LLMatcher(self.tokenizer, lark, log_level=0)

    def step(self, matcher, token):
        matcher.unsafe_compute_mask_ptr(self.bits.ctypes.data, self.bits.nbytes)
        return matcher.consume_token(token)


def start_of(name):
    """Where the sample reply begins. Servers mostly open reasoning in the prompt."""
    return "reasoning" if THOUGHT in REPLIES[name] and name not in ("gpt-oss", "gemma4") else None


def reply_of(name):
    """1,200 characters of reasoning where the format has any, and a call with 800 of code."""
    text, code = REPLIES[name], repeated(CODE, 800)
    text = text[text.index(THOUGHT) :] if start_of(name) else text
    is_raw = chat_formats.get(name).parser(TOOLS).grammar().accepts(REPLIES[name].replace("Oslo", "\n"))
    return text.replace(THOUGHT, repeated(PROSE, 1200)).replace(
        "Oslo", code if is_raw else json.dumps(code)[1:-1]
    )


def tool_list(rng, has_bounds, count):
    functions = (
        {
            "name": "_".join(rng.sample(WORDS, 4)),
            "description": repeated(PROSE, 900),
            "parameters": schema(rng, has_bounds),
        }
        for _ in range(count)
    )
    return [{"type": "function", "function": each} for each in {it["name"]: it for it in functions}.values()]


def race(engine_type, name, tokenizer):
    engine = engine_type(tokenizer)
    new_tools = partial(tool_list, random.Random(0), name != "minimax-m3")  # Its own tag refuses bounds.
    peg.Grammar.from_schema({})  # The code is loaded, as in a server that has started.
    gc.freeze()

    def set_up(tools):
        """The two times, and the two matchers."""
        return zip(
            *(timed(partial(side, name, [TOOLS[0], *tools])) for side in (engine.ours, engine.its_own)),
            strict=True,
        )

    def masks(matcher, name):
        tokens = tokenizer.encode(reply_of(name))
        seconds, is_taken = timed(lambda: all(engine.step(matcher, token) for token in tokens))
        return seconds if is_taken else None

    lists = [new_tools(19) for _ in range(1 + ROUNDS)]
    first, *later = ([*set_up(tools)] for tools in lists)
    seen = [next(set_up([*lists[-1][1:], *new_tools(1)])) for _ in range(ROUNDS)]
    its_syntax = name if engine_type is InXgrammar and name in OWN_TAGS else "qwen3"
    steps = [(masks(ours, name), masks(theirs, its_syntax)) for _, (ours, theirs) in later]
    assert all(ours for ours, _ in steps)
    cells = [[first[0]], [times for times, _ in later], seen, [next(set_up(new_tools(119)))], steps]
    print(f"| {engine.name} | `{name}` |", " | ".join(map(cell, cells)), "|", flush=True)


def cell(pairs):
    """The median of our milliseconds, and that of the ratios. There is none if the peer refused the reply."""
    ratios = [ours / theirs for ours, theirs in pairs if theirs]
    ratio = f" ({statistics.median(ratios):.1f})" if ratios else ""
    return f"{statistics.median(ours for ours, _ in pairs) * 1e3:,.0f}{ratio}"


def main():
    tokenizer, names = AutoTokenizer.from_pretrained(TOKENIZER), sys.argv[1:]
    print(
        "| engine | format | first request | 20 new tools | 1 new of 20 | 120 new tools | masks of a reply |"
    )
    print("|---|---|--:|--:|--:|--:|--:|")
    for engine, usual in ((InXgrammar, OWN_TAGS), (InLlguidance, ["qwen3", "qwen3.5", "glm-4.7", "kimi-k2"])):
        for name in names or usual:
            process = multiprocessing.get_context("fork").Process(target=race, args=(engine, name, tokenizer))
            process.start()
            process.join()


if __name__ == "__main__":
    main()
