"""Other names for the formats: those of the parsers in vLLM, SGLang and ollama, and the ids of models."""

import re

OTHER_NAMES = {
    "apertus": ["apertus2509"],
    "command-a-plus": ["cohere", "cohere_command4"],
    "command-r7b": ["cohere_command3"],
    "deepseek-v3": ["cogito", "deepseek_v3", "deepseekv3"],
    "deepseek-v3.1": ["deepseek3", "deepseek_v31", "deepseekv31"],
    "deepseek-v3.2": ["deepseek_v32", "deepseekv32"],
    "deepseek-v4": ["deepseek_v4", "deepseekv4"],
    "deepseek-v4.1": ["deepseek_v41", "deepseekv41"],
    "ernie-4.5": ["ernie45"],
    "ernie-5.5": ["ernie55"],
    "gemma4": ["gemma4-no-thinking"],
    "gigachat3.5": ["gigachat35", "gigachat4"],
    "glm-4.5": ["glm", "glm-ocr", "glm45"],
    "glm-4.7": ["flint", "glm47"],
    "gpt-oss": ["harmony", "openai"],
    "granite-3": ["granite"],
    "hermes": ["granite4", "qwen3-vl-instruct"],
    "hunyuan-a13b": ["hunyuan_a13b"],
    "hy3": ["hunyuan", "hy_v3"],
    "hy4": ["hy_v4"],
    "inkling": ["inkling2"],
    "intern-s1": ["internlm", "interns1"],
    "iquest-q1": ["iquest_q1"],
    "k2-horizon": ["k2_horizon"],
    "kimi-k2": ["kimi_k2"],
    "kimi-k3": ["kimi_k3"],
    "laguna": ["poolside_v1"],
    "laguna-2.1": ["poolside-v1"],
    "lfm2": ["lfm2-thinking"],
    "llama3": ["llama3_json"],
    "llama4-json": ["llama4_json"],
    "llama4-pythonic": ["llama4_pythonic"],
    "minimax-m2": ["minimax_m2"],
    "minimax-m3": ["minimax_m3"],
    "ministral3": ["ministral", "mistral"],
    "muse": ["glimmer", "muse_glimmer", "musespark"],
    "olmo3": ["olmo3-think"],
    "phi4-mini": ["phi4_mini_json"],
    "qwen3": ["qwen", "qwen3-thinking", "qwen3-vl-thinking", "qwen3_json", "ripple", "trinity"],
    "qwen3-coder": ["qwen3_coder", "qwen3_xml"],
    "qwen3.5": [
        "granite_toolcall_parser",
        "nanbeige",
        "nemotron-3-nano",
        "nemotron-3.5-nano",
        "ornith",
        "qwen4",
        "step3p5",
        "step5",
    ],
    "seed-oss": ["seed_oss"],
    "spark2.5": ["spark25"],
    "xing4": ["xing4_0"],
    "zaya": ["zaya_xml", "zyphra_xml"],
}

ALIASES = {alias: name for name, aliases in OTHER_NAMES.items() for alias in aliases}

_FROM_CHECKPOINT = "takes its syntax from the checkpoint; use from_template or --template"
NO_FORMAT = {
    "hf": f"vLLM's parser of that name {_FROM_CHECKPOINT}",
    "response_template": f"SGLang's parser of that name {_FROM_CHECKPOINT}",
    "passthrough": "ollama's parser of that name parses nothing; use the reply as it is",
}

MODEL_IDS = [
    ("apertus", "apertus"),
    ("^beam(?![a-z])", "beam"),
    ("cogito.*deepseek|cogito(v?21)", "deepseek-v3"),
    ("commandaplus|^north", "command-a-plus"),
    ("commandr7b|commanda", "command-r7b"),
    ("deepseekr1", "deepseek-r1"),
    ("deepseek(chat)?v4[1-9]", "deepseek-v4.1"),
    ("deepseek(chat)?v4", "deepseek-v4"),
    ("deepseek(chat)?v32", "deepseek-v3.2"),
    ("deepseek(chat)?v31", "deepseek-v3.1"),
    ("deepseek(chat)?v3", "deepseek-v3"),
    ("^dots", "dots"),
    ("^ergo", "ergo"),
    ("ernie5", "ernie-5.5"),
    ("ernie45", "ernie-4.5"),
    ("functionary", "functionary-v3.2"),
    ("functiongemma", "functiongemma"),
    ("gemma4", "gemma4"),
    ("gemma3", "pythonic"),
    ("gigachat(35|4)", "gigachat3.5"),
    ("gigachat3", "gigachat3"),
    ("glm(4[7-9]|5)|^flint", "glm-4.7"),
    ("glm(4[56]|ocr)", "glm-4.5"),
    ("gptoss", "gpt-oss"),
    ("granite.*function", "granite-20b-fc"),
    ("granite3", "granite-3"),
    ("nemotron3|^nanbeige|^ornith|^step(3[5-9]|[4-9])|^lfm3|granite4[2-9]", "qwen3.5"),
    ("granite4|qwen2|mimovl", "hermes"),
    ("hermes4", "qwen3"),
    ("hermes", "hermes"),
    ("hunyuana13b", "hunyuan-a13b"),
    ("^hy3", "hy3"),
    ("^hy4", "hy4"),
    ("inkling", "inkling"),
    ("interns1|internlm", "intern-s1"),
    ("iquestq1", "iquest-q1"),
    ("k2horizon", "k2-horizon"),
    ("kimik3", "kimi-k3"),
    ("kimik2", "kimi-k2"),
    ("laguna[a-z]*21", "laguna-2.1"),
    ("laguna", "laguna"),
    ("lfm2", "lfm2"),
    ("^ling3", "ling3"),
    ("llamav?3", "llama3"),
    ("llamav?4", "llama4-pythonic"),
    ("llmjp41", "llm-jp-4.1"),
    ("longcat", "longcat"),
    ("mimov2", "mimo"),
    ("minicpm5", "minicpm5"),
    ("minimaxm3", "minimax-m3"),
    ("minimaxm2", "minimax-m2"),
    ("mistralsmall(32|.*2506)", "mistral-small"),
    ("ministral(3|.*2512)|devstral|magistral|mistral(large3|medium3|small4|[a-z]*(2512|26))", "ministral3"),
    ("mistral(?!ai)|ministral|mixtral", "mistral-nemo"),
    ("muse(spark|glimmer)|^glimmer", "muse"),
    ("olmo3", "olmo3"),
    ("phi4mini", "phi4-mini"),
    ("plamo3", "plamo3"),
    ("qwen(3[5-9]|4)", "qwen3.5"),
    ("qwen3.*coder", "qwen3-coder"),
    ("qwen3|qwq|smollm3|^ripple|^trinity", "qwen3"),
    ("seedoss", "seed-oss"),
    ("sparkx?25", "spark2.5"),
    ("^step3", "step3"),
    ("toolace", "pythonic"),
    ("xing4", "xing4"),
    ("xlam", "xlam"),
    ("zaya", "zaya"),
]
"""Patterns for the ids of models, each with its format.

An id is first put in lower case, loses its punctuation, and gets `_` in place of each size or date. So
`Qwen3.5-9B`, `qwen3.5:9b` and `qwen3p5-9b` are all `qwen35_`, and `Qwen3-8B` is `qwen3_`. The leftmost match
wins, as in `Hermes-3-Llama-3.1` and `Qwen3-GLM-4.7-Distill`. Of two at one place, the earlier pattern does.
"""

_LONGEST_ID = 1024
_SNAPSHOT = re.compile(r"/snapshots/\w+")
"""Hugging Face's cache has this between a model's name and its files."""
_SIZE = re.compile(r"(?<![a-z\d.])(\d[\d.x]*(b|k|m|bit)|\d{6,})(?![a-z])")
_PUNCTUATION = re.compile(r"[^a-z\d_]|(?<=\d)p(?=\d)")


def name_for_model(model: str) -> str | None:
    """The name of the format for a model's id. In a path, the file's name is tried, and then its folder's."""
    path = _SNAPSHOT.sub("", model[-_LONGEST_ID:].lower().replace("\\", "/").replace("_", "-"))
    for part in reversed(path.rstrip("/").split("/")[-2:]):
        plain = _PUNCTUATION.sub("", _SIZE.sub("_", part))
        starts = [
            (found.start(), name) for pattern, name in MODEL_IDS if (found := re.search(pattern, plain))
        ]
        if starts:
            return min(starts, key=lambda each: each[0])[1]
    return None
