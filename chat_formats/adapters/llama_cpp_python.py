"""A `chat_handler` for llama-cpp-python. It reads calls and reasoning, and holds the model to a grammar."""

from __future__ import annotations

import ctypes
import secrets
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import islice
from types import SimpleNamespace
from typing import Any
from weakref import WeakKeyDictionary

import chat_formats
import peg
from chat_formats import ChatFormat, ChatParser, Delta, RequestError
from chat_formats.adapters.openai import Completion
from chat_formats.adapters.tokens import TokenReader
from chat_formats.prompt import encode_apart, split_in_spellings
from chat_formats.templates.sources import gguf_templates
from chat_formats.tools import Json
from peg.sampling import Matcher

# isort: split
import numpy as np  # peg.sampling comes first, since it says which extra to install for numpy.

__all__ = ["ChatHandler"]

_UNSUPPORTED = ("functions", "function_call", "grammar", "logprobs", "top_logprobs")
_vocabularies: WeakKeyDictionary[Any, peg.Vocabulary] = WeakKeyDictionary()


class ChatHandler:
    """Serves `Llama.create_chat_completion`. Pass it as `chat_handler=`.

    Prompts are written with `template`, a source for `from_template`, or else with the GGUF file's own.
    Replies are read in `chat_format`, or else in the format that the template gives. `variables`, such as
    `enable_thinking`, go to the template.
    """

    def __init__(
        self,
        chat_format: ChatFormat | str | None = None,
        *,
        template: object = None,
        parallel_tool_calls: bool = True,
        reasoning_budget: int | None = None,
        **variables: Any,
    ) -> None:
        self._format = chat_formats.get(chat_format) if isinstance(chat_format, str) else chat_format
        self._template = template
        self._parallel_tool_calls = parallel_tool_calls
        self._reasoning_budget = reasoning_budget
        self._variables = variables

    def __call__(
        self,
        *,
        llama: Any,
        messages: Sequence[Any],
        tools: Sequence[Any] | None = None,
        tool_choice: Any = None,
        response_format: Any = None,
        stream: bool = False,
        model: str | None = None,
        **options: Any,
    ) -> Json | Iterator[Json]:
        for name in _UNSUPPORTED:
            if options.pop(name, None):
                raise RequestError(f"this chat handler does not take {name!r}")
        chat_format = _template_format(llama, self._template, self._format)
        request = (tools, tool_choice, self._parallel_tool_calls, response_format)
        sampling = (_vocabulary(llama), self._reasoning_budget)
        prompt, parser = chat_format.prepare(messages, *request, *sampling, **self._variables)
        if self._format:  # The caller's format alone says where a reply begins and ends.
            parser = self._format.parser(*request, prompt, *sampling)
        reply = _Reply(llama, prompt, parser, **options)
        completion = Completion(model or llama.model_path, tools=tools)
        return reply.chunks(completion) if stream else reply.whole(completion)


class _Reply:
    """Generates one reply under the parser's grammar, and parses it as it comes.

    It samples with `Llama.generate`, since the text of `create_completion` lacks markers and long tokens.
    """

    def __init__(
        self,
        llama: Any,
        prompt: str,
        parser: ChatParser,
        *,
        max_tokens: int | None = None,
        stop: str | Iterable[str] | None = None,
        seed: int | None = None,
        temperature: float = 0.2,
        logit_bias: Mapping[int, float] | None = None,
        logits_processor: Iterable[Callable[[Any, Any], Any]] | None = None,
        **sampling: Any,
    ) -> None:
        self._llama = llama
        self._prompt = _tokens(llama, prompt)
        room = llama.n_ctx() - len(self._prompt)
        if room < 1:  # llama-cpp-python's server looks for this type of error, and for these words.
            raise ValueError(
                f"Requested tokens ({len(self._prompt)}) exceed context window of {llama.n_ctx()}"
            )
        self._limit = min(max_tokens, room) if max_tokens and max_tokens > 0 else room
        self._seed = secrets.randbits(31) if seed is None else seed
        self._bias = {int(token): bias for token, bias in (logit_bias or {}).items()}
        self._sampling = {
            "temp": temperature,
            "logits_processor": [*(logits_processor or ()), self._constrain],
        }
        self._sampling.update(sampling)
        vocabulary = _vocabulary(llama)
        if outside := [token for token in self._bias if not 0 <= token < len(vocabulary)]:
            raise RequestError(f"logit_bias names token {outside[0]}, which is outside the vocabulary")
        self._matcher = Matcher(parser.grammar(), vocabulary)
        self._allowed = self._matcher.mask()
        self._reader = TokenReader(parser, vocabulary, [stop] if isinstance(stop, str) else stop or ())
        self._length = 0

    def whole(self, completion: Completion) -> Json:
        for _ in self._deltas():
            pass
        prompt, reply = len(self._prompt), self._length
        usage = {"prompt_tokens": prompt, "completion_tokens": reply, "total_tokens": prompt + reply}
        return completion.whole(self._reader.message, usage)

    def chunks(self, completion: Completion) -> Iterator[Json]:
        yield completion.first_chunk()
        yield from map(completion.chunk, self._deltas())
        yield completion.last_chunk(self._reader.message)

    def _deltas(self) -> Iterator[Delta]:
        self._llama.set_seed(self._seed)
        for token in islice(self._llama.generate(self._prompt, **self._sampling), self._limit):
            self._length += 1
            yield from self._reader.feed(token)
            if self._reader.ended:
                break
            # The mask is made here, since an error inside `_constrain` would only be printed.
            self._matcher.accept(token)
            self._allowed = self._matcher.mask()
        yield from self._reader.finish()

    def _constrain(self, input_ids: Any, scores: Any) -> Any:
        """The logits processor. It removes the tokens that the grammar refuses, and adds the `logit_bias`."""
        scores = np.where(self._allowed, scores, -np.inf)
        for token, bias in self._bias.items():
            scores[token] += bias
        # Where the caller has ruled out all that the grammar allows, the grammar wins.
        return np.where(self._allowed, 0, scores) if scores.max() == -np.inf else scores


def _tokens(llama: Any, prompt: str) -> list[int]:
    texts = split_in_spellings(prompt, _vocabulary(llama))
    return encode_apart(
        texts, lambda text: llama.tokenize(text.encode(errors="replace"), add_bos=False, special=True)
    )


def _template_format(llama: Any, source: object, paired: ChatFormat | None) -> chat_formats.TemplateFormat:
    if source is None:
        if not (templates := gguf_templates(llama.metadata)):
            raise RequestError(
                f"{llama.model_path} holds no chat template: give ChatHandler one as template="
            )
        source = SimpleNamespace(chat_template=templates)
    tokens = _vocabulary(llama).tokens
    bos, eos = (
        tokens[token].decode() if token >= 0 else "" for token in (llama.token_bos(), llama.token_eos())
    )
    return chat_formats.from_template(source, format=paired, bos_token=bos, eos_token=eos)


def _vocabulary(llama: Any) -> peg.Vocabulary:
    if llama not in _vocabularies:
        _vocabularies[llama] = _read_vocabulary(llama)
    return _vocabularies[llama]


def _read_vocabulary(llama: Any) -> peg.Vocabulary:
    import llama_cpp

    vocab, ids = llama_cpp.llama_model_get_vocab(llama.model), range(llama.n_vocab())

    def piece(token: int) -> bytes:
        size = -llama_cpp.llama_token_to_piece(vocab, token, None, 0, 0, True)
        buffer = ctypes.create_string_buffer(size)
        llama_cpp.llama_token_to_piece(vocab, token, buffer, size, 0, True)
        return buffer.raw

    marker = llama_cpp.LLAMA_TOKEN_ATTR_CONTROL | llama_cpp.LLAMA_TOKEN_ATTR_USER_DEFINED
    return peg.Vocabulary(
        map(piece, ids),
        special=[token for token in ids if llama_cpp.llama_vocab_get_attr(vocab, token) & marker],
        eos=[token for token in ids if llama_cpp.llama_vocab_is_eog(vocab, token)],
    )
