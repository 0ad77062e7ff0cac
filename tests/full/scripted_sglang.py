"""SGLang's handlers of the three chat APIs, on a local port. A script stands in for its scheduler."""

import contextlib
import socket
import sys
import threading
from collections.abc import AsyncGenerator
from importlib.metadata import entry_points
from types import SimpleNamespace
from unittest.mock import MagicMock

import anthropic
import openai
import uvicorn
from fastapi import FastAPI, Request
from fastapi.responses import StreamingResponse
from transformers import LlamaConfig

# These need a GPU's libraries, and the handlers import them without using them.
_UNUSED = ["torchvision", "torchvision.transforms", "torchvision.transforms.functional", "torchvision.io"]
_UNUSED += ["sglang.srt.managers.tokenizer_manager"]
sys.modules |= {name: MagicMock() for name in _UNUSED}
try:
    from sglang.srt.constrained.reasoner_grammar_backend import ReasonerGrammarBackend
    from sglang.srt.constrained.xgrammar_backend import XGrammarGrammarBackend
    from sglang.srt.entrypoints.anthropic.protocol import AnthropicMessagesRequest
    from sglang.srt.entrypoints.anthropic.serving import AnthropicServing
    from sglang.srt.entrypoints.openai.protocol import ChatCompletionRequest, ResponsesRequest
    from sglang.srt.entrypoints.openai.serving_chat import OpenAIServingChat
    from sglang.srt.entrypoints.openai.serving_responses import OpenAIServingResponses
    from sglang.srt.parser.reasoning_parser import ReasoningParser
    from sglang.srt.parser.template_manager import TemplateManager
    from sglang.srt.runtime_context import get_context
finally:
    for name in _UNUSED:
        del sys.modules[name]

entry_points(group="sglang.srt.plugins")["peg"].load()()


class Server:
    """To the handlers it is SGLang's `TokenizerManager`. `request` is the latest that they gave it."""

    served_model_name = model_path = "m"
    server_args = processor = None
    request_logger = SimpleNamespace(log_requests=False)

    def __init__(self, tokenizer, port, settings):
        self.tokenizer, self.config_value = tokenizer, settings.get
        self.model_config = SimpleNamespace(
            hf_config=LlamaConfig(architectures=["LlamaForCausalLM"]),
            is_multimodal=False,
            vocab_size=len(tokenizer),
            get_default_sampling_params=dict,
        )
        options = {"api_key": "none", "max_retries": 0}
        self.openai = openai.OpenAI(base_url=f"http://127.0.0.1:{port}/v1", **options)
        self.anthropic = anthropic.Anthropic(base_url=f"http://127.0.0.1:{port}", **options)

    def script(self, reply, step=1):
        self._reply, self._step = reply, step

    @property
    def prompt(self):
        return self.request.text or self.tokenizer.decode(self.request.input_ids)

    def allows(self, reply):
        """Whether the latest request's grammar takes the reply. SGLang's scheduler says where it starts."""
        tokenizer = self.tokenizer
        reasoning = ReasoningParser(self.config_value("reasoning_parser"), tokenizer=tokenizer)
        engine = XGrammarGrammarBackend(tokenizer, len(tokenizer))
        grammar = ReasonerGrammarBackend(engine, reasoning, tokenizer)._init_value_dispatch(
            ("structural_tag", self.request.sampling_params["structural_tag"]), self.request.require_reasoning
        )
        try:
            for token in tokenizer.encode(reply):
                grammar.accept_token(token)
        except ValueError:
            return False
        return True

    async def generate_request(self, request, raw_request):
        self.request = request
        ids = self.tokenizer.encode(self._reply, add_special_tokens=False)
        flags = {  # With the defaults of SGLang's `SamplingParams`.
            flag: request.sampling_params.get(flag, True)
            for flag in ("skip_special_tokens", "spaces_between_special_tokens")
        }
        steps = range(self._step, len(ids), self._step) if request.stream else ()
        for count in [*steps, len(ids)]:
            ending = {"type": "stop", "matched": None} if count == len(ids) else None
            usage = {"prompt_tokens": 1, "completion_tokens": count, "cached_tokens": 0}
            yield {
                "text": self.tokenizer.decode(ids[:count], **flags),
                "output_ids": ids[:count],
                "meta_info": {"id": "r", "weight_version": "1", "finish_reason": ending, **usage},
            }

    def create_abort_task(self, request):
        pass

    def abort_request(self, *args, **options):
        pass


def _routes(server):
    templates, app = TemplateManager(), FastAPI()
    templates.load_chat_template(server, None, server.model_path)
    chat, responses = OpenAIServingChat(server, templates), OpenAIServingResponses(server, templates)

    @app.post("/v1/chat/completions")
    async def complete(body: ChatCompletionRequest, request: Request):
        return await chat.handle_request(body, request)

    @app.post("/v1/messages")
    async def send(body: AnthropicMessagesRequest, request: Request):
        return await AnthropicServing(chat).handle_messages(body, request)

    @app.post("/v1/responses")
    async def respond(body: ResponsesRequest, request: Request):
        result = await responses.create_responses(body, request)
        is_stream = isinstance(result, AsyncGenerator)
        return StreamingResponse(result, media_type="text/event-stream") if is_stream else result

    return app


@contextlib.contextmanager
def serving(tokenizer, tool_call_parser="peg", reasoning_parser="peg"):
    settings = {"tool_call_parser": tool_call_parser, "reasoning_parser": reasoning_parser}
    with get_context().override_server_args(), socket.create_server(("127.0.0.1", 0)) as listener:
        server = Server(tokenizer, listener.getsockname()[1], settings | {"grammar_backend": "xgrammar"})
        http = uvicorn.Server(uvicorn.Config(_routes(server), log_config=None))
        thread = threading.Thread(target=http.run, args=[[listener]])
        thread.start()
        try:
            yield server
        finally:
            http.should_exit = True
            thread.join()
