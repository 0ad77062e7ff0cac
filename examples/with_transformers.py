"""A constrained, streamed tool call through transformers.

python examples/with_transformers.py
"""

import json
from pathlib import Path

from transformers import AutoModelForCausalLM, AutoTokenizer

import chat_formats
import peg
from chat_formats.adapters.transformers import generate, model_inputs

HERE = Path(__file__).parent
MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"

tokenizer = AutoTokenizer.from_pretrained(MODEL)
model = AutoModelForCausalLM.from_pretrained(MODEL, dtype="float32")
vocabulary = peg.Vocabulary.from_tokenizer(tokenizer, eos=model.generation_config.eos_token_id)
# For a model whose own template has tools, this is from_template(tokenizer).
chat_format = chat_formats.from_template(HERE / "chat_template.jinja")

prompt, parser = chat_format.prepare(
    [{"role": "user", "content": "What is the weather in Paris?"}],
    tools=json.loads((HERE / "tools.json").read_bytes()),
    tool_choice="required",
    parallel_tool_calls=False,
)
reply = generate(model, parser, vocabulary, **model_inputs(prompt, tokenizer), max_new_tokens=200)
for delta in reply:
    print(delta)
print(json.dumps(reply.message.to_openai()))
