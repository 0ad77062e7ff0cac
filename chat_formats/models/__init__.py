"""One module for each family of models."""

_FAMILIES = {
    "apertus": ["apertus"],
    "cohere": ["command-r7b"],
    "deepseek": ["deepseek-r1", "deepseek-v3.1"],
    "deepseek_dsml": ["deepseek-v3.2", "deepseek-v4"],
    "functionary": ["functionary-v3.2"],
    "gemma": ["gemma4", "functiongemma"],
    "gigachat": ["gigachat3"],
    "glm": ["glm-4.5", "glm-4.7"],
    "gpt_oss": ["gpt-oss"],
    "hermes": ["hermes", "qwen3"],
    "hunyuan": ["hy3", "hy4"],
    "inkling": ["inkling"],
    "k2_horizon": ["k2-horizon"],
    "kimi": ["kimi-k2"],
    "kimi_k3": ["kimi-k3"],
    "lfm": ["lfm2"],
    "llama": ["llama3"],
    "minimax": ["minimax-m2", "minimax-m3"],
    "muse": ["muse"],
    "mistral": ["mistral-nemo", "mistral-small", "ministral3"],
    "qwen_coder": ["qwen3-coder", "qwen3.5"],
    "seed": ["seed-oss"],
}

MODULES = {name: module for module, names in _FAMILIES.items() for name in names}
