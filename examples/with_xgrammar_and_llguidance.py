"""Loads a parser's grammar in the engines inside vLLM and SGLang, and runs a reply through each.

python examples/with_xgrammar_and_llguidance.py
"""

import json
from pathlib import Path

import llguidance
import llguidance.hf
import xgrammar
from transformers import AutoTokenizer

import chat_formats
from chat_formats.adapters.llguidance import to_lark
from chat_formats.adapters.xgrammar import to_structural_tag

HERE = Path(__file__).parent

tokenizer = AutoTokenizer.from_pretrained("HuggingFaceTB/SmolLM2-135M-Instruct")
parser = chat_formats.get("qwen3").parser(json.loads((HERE / "tools.json").read_bytes()))
grammar = parser.grammar()
reply = [*tokenizer.encode((HERE / "reply.txt").read_text()), tokenizer.eos_token_id]

compiler = xgrammar.GrammarCompiler(xgrammar.TokenizerInfo.from_huggingface(tokenizer))
matcher = xgrammar.GrammarMatcher(compiler.compile_structural_tag(json.dumps(to_structural_tag(grammar))))
print("xgrammar:", all(map(matcher.accept_token, reply)))

lark = llguidance.grammar_from("lark", to_lark(grammar))
matcher = llguidance.LLMatcher(llguidance.hf.from_tokenizer(tokenizer), lark)
print("llguidance:", matcher.consume_tokens(reply))
