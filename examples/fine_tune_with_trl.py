"""TRL's `SFTTrainer` takes a step on our ids and masks, with a template that has no `generation` tags.

python examples/fine_tune_with_trl.py OUTPUT_FOLDER
"""

import json
import sys
from pathlib import Path

from datasets import Dataset
from transformers import AutoTokenizer
from trl import SFTConfig, SFTTrainer

import chat_formats

HERE = Path(__file__).parent
MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
TOOLS = json.loads((HERE / "tools.json").read_bytes())

tokenizer = AutoTokenizer.from_pretrained(MODEL)
# For a model whose own template has tools, this is from_template(tokenizer).
chat_format = chat_formats.from_template(HERE / "chat_template.jinja")


def example(city):
    function = {"name": "get_weather", "arguments": {"city": city}}
    messages = [
        {"role": "user", "content": f"What is the weather in {city}?"},
        {"role": "assistant", "tool_calls": [{"id": "call_1", "type": "function", "function": function}]},
        {"role": "tool", "tool_call_id": "call_1", "content": "23 degrees"},
        {"role": "assistant", "content": "It is warm."},
    ]
    rollout = chat_format.rollout(messages, TOOLS, tokenizer=tokenizer)
    return {"input_ids": rollout.ids, "assistant_masks": rollout.mask}


trainer = SFTTrainer(
    MODEL,
    SFTConfig(sys.argv[1], max_steps=1, use_cpu=True, bf16=False, save_strategy="no", report_to="none"),
    train_dataset=Dataset.from_list([example("Paris"), example("Lima")]),
    processing_class=tokenizer,
)
loss = trainer.train().training_loss
labels = next(iter(trainer.get_train_dataloader()))["labels"][0]
print(json.dumps({"loss": loss, "trained": tokenizer.decode(labels[labels >= 0])}))
