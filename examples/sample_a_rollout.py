"""Granite 4.0 350M samples a call and then an answer, under our grammar, into one row of ids.

python examples/sample_a_rollout.py
"""

import json
from pathlib import Path

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

import chat_formats
import peg
from chat_formats.adapters.transformers import GrammarProcessor

MODEL = "ibm-granite/granite-4.0-350m"
TOOLS = json.loads(Path(__file__).with_name("tools.json").read_bytes())

tokenizer = AutoTokenizer.from_pretrained(MODEL)
model = AutoModelForCausalLM.from_pretrained(MODEL, dtype="float32")
vocabulary = peg.Vocabulary.from_tokenizer(tokenizer)

question = {"role": "user", "content": "What is the weather in Paris?"}
rollout = chat_formats.from_template(tokenizer).rollout([question], TOOLS, tokenizer=tokenizer)
for _ in range(2):
    prompt = torch.tensor([rollout.ids])
    processor = GrammarProcessor(rollout.parser.grammar(), vocabulary)
    (row,) = model.generate(prompt, logits_processor=[processor], max_new_tokens=80)
    message = rollout.add_reply(row[prompt.shape[1] :], truncated=row[-1] != tokenizer.eos_token_id)
    if not message.tool_calls:
        break
    rollout.add(
        {"role": "tool", "tool_call_id": call.id, "content": "23 degrees"} for call in message.tool_calls
    )

trained = [token for token, is_own in zip(rollout.ids, rollout.mask, strict=True) if is_own]
print(json.dumps({"messages": rollout.messages, "trained": tokenizer.decode(trained)}))
