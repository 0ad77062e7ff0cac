"""One reply in each format: reasoning where it has any, content where it can, and a call to `forecast`."""

import re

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
_INVOKE = (
    '<{0}invoke name="forecast">\n<{0}parameter name="city">Oslo</{0}parameter>\n'
    '<{0}parameter name="days">3</{0}parameter>\n</{0}invoke>'
)
_PARAMETERS_CALL = _JSON_CALL.replace("arguments", "parameters")
_PYTHON_CALL = 'forecast(city="Oslo", days=3)'
_PLAMO = "<|plamo:begin_{0}:plamo|>{1}<|plamo:end_{0}:plamo|>".format
_PLAMO_CALL = _PLAMO("tool_name", "forecast") + _PLAMO(
    "tool_arguments", f"<|plamo:constrain|>json<|plamo:msg|>{ARGUMENTS}"
)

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

CORE = [*REPLIES]
"""These get the costly tests. The formats below are mostly their relatives, and get lighter ones."""

REPLIES |= {
    "beam": f"<|channel|>analysis<|message|>{THOUGHT}<|end|><|start|>assistant to=forecast<|channel|>analysis"
    ' <|constrain|>xml<|message|><rfl:parameter name="city">\nOslo\n</rfl:parameter>\n'
    '<rfl:parameter name="days">\n3\n</rfl:parameter>',
    "command-a-plus": REPLIES["command-r7b"].removeprefix("<|START_THINKING|>"),
    "deepseek-v3": "<think>\n" + REPLIES["deepseek-r1"],
    "deepseek-v4.1": SAID + _DSML.format("calls").replace("DSML｜", "DSML｜ "),
    "dots": f"<think>{THOUGHT}</think>{SAID}"
    f"<dots_function_call>\n{_INVOKE.format('')}\n</dots_function_call>",
    "ergo": f"{THOUGHT}<ctrl2>{SAID}<ctrl3>{_JSON_CALL}<ctrl4>",
    "ernie-4.5": f"{THOUGHT}\n</think>\n<response>\n{SAID}\n</response>\n{_HERMES}",
    "ernie-5.5": f"{THOUGHT}</ernie:think>{SAID}<ernie:tool_call>\n{_INVOKE.format('')}\n</ernie:tool_call>",
    "gigachat3.5": f"{THOUGHT}</think>" + REPLIES["deepseek-v4"].replace("DSML", "GCML"),
    "granite-20b-fc": f"{SAID}\n<function_call> {_JSON_CALL}",
    "granite-3": f"{SAID}<|tool_call|>[{_JSON_CALL}]",
    "hunyuan-a13b": f"<think>\n{THOUGHT}\n</think>\n<answer>\n{SAID}"
    f"<tool_calls>[{_JSON_CALL}]</tool_calls>\n</answer>",
    "intern-s1": f"\n{THOUGHT}\n</think>\n{SAID}"
    f"<|action_start|><|plugin|>\n{_PARAMETERS_CALL}\n<|action_end|>",
    "iquest-q1": REPLIES["glm-4.7"].replace("tool_call", "iquest_tool_call"),
    "laguna": f"\n{SAID}\n{_GLM}",
    "laguna-2.1": REPLIES["glm-4.7"],
    "ling3": f"{THOUGHT}</think>{SAID}\n" + _GLM.replace("</arg_value>\n", "</arg_value>", 1),
    "llama4-json": f"<|python_start|>{SAID}<|python_end|>{_PARAMETERS_CALL}",
    "llama4-pythonic": f"[{_PYTHON_CALL}]",
    "llm-jp-4.1": REPLIES["gpt-oss"]
    .replace(" json", " <|constrain|> json")
    .replace("|>", "|> ")
    .replace("<|end|> ", "<|end|>"),
    "longcat": REPLIES["hermes"].replace("tool_call", "longcat_tool_call"),
    "mimo": REPLIES["seed-oss"].replace("seed:", ""),
    "minicpm5": f'<think>\n{THOUGHT}\n</think>\n\n{SAID}\n<function name="forecast">'
    '<param name="city">Oslo</param><param name="days">3</param></function>',
    "olmo3": f"{SAID}<function_calls>{_PYTHON_CALL}</function_calls>",
    "phi4-mini": f"functools[{_JSON_CALL}]",
    "plamo3": _PLAMO("think", THOUGHT) + SAID + _PLAMO("tool_requests", _PLAMO("tool_request", _PLAMO_CALL)),
    "pythonic": f"[{_PYTHON_CALL}]",
    "spark2.5": REPLIES["glm-4.7"],
    "step3": f"{THOUGHT}</think>{SAID}<｜tool_calls_begin｜><｜tool_call_begin｜>function<｜tool_sep｜>"
    f"{_INVOKE.format('steptml:')}<｜tool_call_end｜><｜tool_calls_end｜>",
    "xing4": REPLIES["glm-4.7"].replace("arg_", "param_"),
    "xlam": f"[{_JSON_CALL}]",
    "zaya": REPLIES["qwen3.5"].replace("tool_call", "zyphra_tool_call"),
    "functiongemma": f"{SAID}<start_function_call>call:forecast{{city:<escape>Oslo<escape>,days:3}}"
    "<end_function_call>",
    "hy3": f"{SAID}<tool_calls>\n{_GLM}\n</tool_calls>".replace("forecast", "forecast<tool_sep>").replace(
        ">", ":opensource>"
    ),
    "hy4": f"{THOUGHT}</think>{SAID}<tool_calls>{_GLM}</tool_calls>".replace("\n", "").replace(
        ">", ":opensource>"
    ),
    "inkling": f"<|content_thinking|>{THOUGHT}<|end_message|><|message_model|><|content_text|>{SAID}"
    "<|end_message|><|message_model|>forecast<|content_invoke_tool_json|>"
    f'{{"name": "forecast", "args": {ARGUMENTS}}}<|end_message|>',
    "k2-horizon": re.sub("(</?)", r"\1ifm|", f"{THOUGHT}</think>{SAID}<tool_calls>\n{_GLM}\n</tool_calls>"),
    "kimi-k3": (
        f'{THOUGHT}«/think»«response»{SAID}«/response»«tools»«call tool="forecast" index="1"»'
        '«argument key="city" type="string"»Oslo«/argument»«argument key="days" type="number"»3«/argument»'
        "«/call»«/tools»"
    )
    .replace("«/", "<|close|>")
    .replace("«", "<|open|>")
    .replace("»", "<|sep|>"),
    "minimax-m3": f"<mm:think>{THOUGHT}</mm:think>{SAID}"
    + '<tool_call>\n<invoke name="forecast"><city>Oslo</city><days>3</days></invoke>\n</tool_call>'.replace(
        "<", "]<]minimax[>[<"
    ),
    "muse": f" to=self<|message|>{THOUGHT}<|eom|><|start|>assistant to=forecast<|message|>"
    f"<atem:function_calls>\n{_INVOKE.format('atem:')}\n</atem:function_calls>",
}

USUAL = [
    "qwen3", "qwen3.5", "gpt-oss", "gemma4", "kimi-k2", "glm-4.7", "deepseek-v3.2", "mistral-small", "llama3",
    "pythonic", "minimax-m3",
]  # fmt: skip
"""One format for each kind of syntax. The default run takes a costly test through only these."""
