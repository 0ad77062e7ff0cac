"""TRL's GRPO trainer runs its tool loop on a format that is new to it, and `SFTTrainer` takes our masks."""

import json

import torch
from datasets import Dataset
from transformers import AutoTokenizer, LlamaConfig, LlamaForCausalLM
from trl import GRPOConfig, GRPOTrainer

from chat_formats.adapters.trl import use_parser
from tests.support import real_model, turns


def test_a_step_of_training_calls_the_tool(tmp_path):
    tokenizer = AutoTokenizer.from_pretrained(real_model.folder())
    tokenizer.chat_template = turns.TEMPLATE.read_text("utf-8")
    script = [
        '<tool_call>\n{"name": "forecast", "arguments": {"days": 3}}\n</tool_call><|im_end|>',
        "Dry.<|im_end|>",
    ]
    called, answers = [], []

    def forecast(days: int) -> str:
        """The weather.

        Args:
            days: How far ahead.
        """
        called.append(days)
        return "dry"

    def reward(completions, **_):
        answers.extend(completion[-1]["content"] for completion in completions)
        return [float(place) for place in range(len(completions))]

    def generate(input_ids, **_):
        reply = torch.tensor(tokenizer.encode(script[bool(called)]))
        return torch.cat([input_ids, reply.expand(len(input_ids), -1)], dim=1)

    sizes = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1}
    model = LlamaForCausalLM(LlamaConfig(vocab_size=len(tokenizer), **sizes))
    model.generate = generate
    options = {"per_device_train_batch_size": 2, "num_generations": 2, "max_steps": 1, "save_strategy": "no"}
    GRPOTrainer(
        model,
        reward,
        GRPOConfig(str(tmp_path), use_cpu=True, bf16=False, report_to="none", **options),
        Dataset.from_list([{"prompt": [turns.QUESTION]}]),
        processing_class=use_parser(tokenizer),
        tools=[forecast],
    ).train()
    assert (called, answers) == ([3, 3], ["Dry.", "Dry."])


def test_the_example_trains_on_the_models_own_tokens_alone(tmp_path):
    printed = json.loads(turns.run_example("fine_tune_with_trl.py", tmp_path)[-1])
    assert 0 < printed["loss"] < 10
    assert printed["trained"].replace("Lima", "Paris") == (
        '<tool_call>\n{"name": "get_weather", "arguments": {"city": "Paris"}}\n</tool_call><|im_end|>'
        "It is warm.<|im_end|>"
    )
