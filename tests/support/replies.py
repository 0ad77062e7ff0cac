"""One reply in each format: reasoning where it has any, content where it can, and a call to `forecast`."""

TOOLS = [
    {
        "type": "function",
        "function": {
            "name": "forecast",
            "parameters": {
                "type": "object",
                "properties": {"city": {"type": "string"}, "days": {"type": "integer", "minimum": 1}},
                "required": ["city"],
            },
        },
    },
    {"type": "function", "function": {"name": "clock", "parameters": {"type": "object", "properties": {}}}},
]

THOUGHT, SAID = "Rain?", "Let me look."
ARGUMENTS = '{"city": "Oslo", "days": 3}'

_JSON_CALL = f'{{"name": "forecast", "arguments": {ARGUMENTS}}}'
_HERMES = f"<tool_call>\n{_JSON_CALL}\n</tool_call>"
_CODER = (
    "<tool_call>\n<function=forecast>\n<parameter=city>\nOslo\n</parameter>\n"
    "<parameter=days>\n3\n</parameter>\n</function>\n</tool_call>"
)
_DSML = (
    '\n\n<｜DSML｜{0}>\n<｜DSML｜invoke name="forecast">\n'
    '<｜DSML｜parameter name="city" string="true">Oslo</｜DSML｜parameter>\n'
    '<｜DSML｜parameter name="days" string="false">3</｜DSML｜parameter>\n</｜DSML｜invoke>\n</｜DSML｜{0}>'
)
_GLM = (
    "<tool_call>forecast\n<arg_key>city</arg_key>\n<arg_value>Oslo</arg_value>\n"
    "<arg_key>days</arg_key>\n<arg_value>3</arg_value>\n</tool_call>"
)
_DEEPSEEK = "<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>{}<｜tool▁call▁end｜><｜tool▁calls▁end｜>"

REPLIES = {
    "apertus": f"<|inner_prefix|>{THOUGHT}<|inner_suffix|>{SAID}"
    f'<|tools_prefix|>[{{"forecast": {ARGUMENTS}}}]<|tools_suffix|>',
    "command-r7b": f"<|START_THINKING|>{THOUGHT}<|END_THINKING|><|START_ACTION|>[\n"
    f'    {{"tool_call_id": "0", "tool_name": "forecast", "parameters": {ARGUMENTS}}}\n]<|END_ACTION|>',
    "deepseek-r1": f"{THOUGHT}\n</think>\n\n{SAID}"
    + _DEEPSEEK.format(f"function<｜tool▁sep｜>forecast\n```json\n{ARGUMENTS}\n```"),
    "deepseek-v3.1": SAID + _DEEPSEEK.format(f"forecast<｜tool▁sep｜>{ARGUMENTS}"),
    "deepseek-v3.2": SAID + _DSML.format("function_calls"),
    "deepseek-v4": SAID + _DSML.format("tool_calls"),
    "functionary-v3.2": f"all\n{SAID}>>>forecast\n{ARGUMENTS}",
    "gemma4": f"<|channel>thought\n{THOUGHT}\n<channel|>{SAID}"
    '<|tool_call>call:forecast{city:<|"|>Oslo<|"|>,days:3}<tool_call|>',
    "gigachat3": f"{SAID}<|message_sep|>\n\nfunction call<|role_sep|>\n{_JSON_CALL}",
    "glm-4.5": f"\n<think>{THOUGHT}</think>\n{SAID}\n{_GLM}",
    "glm-4.7": f"{THOUGHT}</think>{SAID}" + _GLM.replace("\n", ""),
    "gpt-oss": f"<|channel|>analysis<|message|>{THOUGHT}<|end|><|start|>assistant"
    f" to=functions.forecast<|channel|>commentary json<|message|>{ARGUMENTS}",
    "hermes": f"{SAID}\n{_HERMES}",
    "kimi-k2": f"<think>{THOUGHT}</think>{SAID}<|tool_calls_section_begin|><|tool_call_begin|>"
    f"functions.forecast:0<|tool_call_argument_begin|>{ARGUMENTS}<|tool_call_end|><|tool_calls_section_end|>",
    "lfm2": f"<think>{THOUGHT}</think>{SAID}"
    "<|tool_call_start|>[forecast(city='Oslo', days=3)]<|tool_call_end|>",
    "llama3": f'{{"name": "forecast", "parameters": {ARGUMENTS}}}',
    "minimax-m2": f'{THOUGHT}\n</think>\n\n{SAID}\n<minimax:tool_call>\n<invoke name="forecast">\n'
    '<parameter name="city">Oslo</parameter>\n<parameter name="days">3</parameter>\n</invoke>\n'
    "</minimax:tool_call>",
    "ministral3": f"[THINK]{THOUGHT}[/THINK]{SAID}[TOOL_CALLS]forecast[ARGS]{ARGUMENTS}",
    "mistral-nemo": f'[TOOL_CALLS][{{"name": "forecast", "arguments": {ARGUMENTS}, "id": "a1B2c3D4e"}}]',
    "mistral-small": f"{SAID}[TOOL_CALLS]forecast[CALL_ID]a1B2c3D4e[ARGS]{ARGUMENTS}",
    "qwen3": f"<think>\n{THOUGHT}\n</think>\n\n{SAID}\n{_HERMES}",
    "qwen3-coder": f"{SAID}\n\n{_CODER}",
    "qwen3.5": f"{THOUGHT}\n</think>\n\n{SAID}\n\n{_CODER}",
    "seed-oss": f"<seed:think>{THOUGHT}</seed:think>\n{SAID}\n\n<seed:tool_call>\n<function=forecast>\n"
    "<parameter=city>Oslo</parameter>\n<parameter=days>3</parameter>\n</function>\n</seed:tool_call>",
}
