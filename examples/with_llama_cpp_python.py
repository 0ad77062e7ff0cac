"""Native tool calls from llama-cpp-python's create_chat_completion, with a ChatML model.

python examples/with_llama_cpp_python.py MODEL.gguf
"""

import json
import sys
from pathlib import Path

from llama_cpp import Llama

from chat_formats.adapters.llama_cpp_python import ChatHandler

HERE = Path(__file__).parent

# For a model whose own template has tools, this is ChatHandler().
handler = ChatHandler(template=HERE / "chat_template.jinja")
llama = Llama(sys.argv[1], chat_handler=handler, n_ctx=2048, verbose=False)

completion = llama.create_chat_completion(
    [{"role": "user", "content": "What is the weather in Paris?"}],
    tools=json.loads((HERE / "tools.json").read_bytes()),
    tool_choice={"type": "function", "function": {"name": "get_weather"}},
    temperature=0,
)
print(json.dumps(completion["choices"][0]["message"]))
