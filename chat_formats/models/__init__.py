"""The built-in formats, with one module for each family of models.

This file only lists them, so that `chat_formats.get` imports no module but the one that it needs.
"""

_FAMILIES = {
    "apertus": ["apertus"],
    "beam": ["beam"],
    "cohere": ["command-r7b", "command-a-plus"],
    "deepseek": ["deepseek-r1", "deepseek-v3.1", "deepseek-v3"],
    "deepseek_dsml": ["deepseek-v3.2", "deepseek-v4", "deepseek-v4.1", "gigachat3.5"],
    "dots": ["dots"],
    "ergo": ["ergo"],
    "ernie": ["ernie-4.5", "ernie-5.5"],
    "functionary": ["functionary-v3.2"],
    "gemma": ["gemma4", "functiongemma"],
    "gigachat": ["gigachat3"],
    "glm": ["glm-4.5", "glm-4.7", "spark2.5", "iquest-q1", "xing4"],
    "gpt_oss": ["gpt-oss", "llm-jp-4.1"],
    "granite": ["granite-3", "granite-20b-fc"],
    "hermes": ["hermes", "qwen3", "longcat"],
    "hunyuan": ["hy3", "hy4"],
    "hunyuan_a13b": ["hunyuan-a13b"],
    "inkling": ["inkling"],
    "intern": ["intern-s1"],
    "k2_horizon": ["k2-horizon"],
    "kimi": ["kimi-k2"],
    "kimi_k3": ["kimi-k3"],
    "laguna": ["laguna", "laguna-2.1"],
    "lfm": ["lfm2"],
    "ling": ["ling3"],
    "llama": ["llama3"],
    "llama4": ["llama4-pythonic", "pythonic", "llama4-json"],
    "minicpm": ["minicpm5"],
    "minimax": ["minimax-m2", "minimax-m3"],
    "mistral": ["mistral-nemo", "mistral-small", "ministral3"],
    "muse": ["muse"],
    "olmo": ["olmo3"],
    "phi": ["phi4-mini"],
    "plamo": ["plamo3"],
    "qwen_coder": ["qwen3-coder", "qwen3.5", "zaya", "mimo"],
    "seed": ["seed-oss"],
    "step": ["step3"],
    "xlam": ["xlam"],
}

MODULES = {name: module for module, names in _FAMILIES.items() for name in names}
"""For each built-in format, the module of this package that defines it."""
