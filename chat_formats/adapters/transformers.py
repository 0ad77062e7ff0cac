"""A logits processor and a streamer for `model.generate`, and a function that runs it with both."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from queue import SimpleQueue
from threading import Thread
from typing import Any

from attrs import frozen

import peg
from chat_formats import ChatParser, Delta, Message, Prompt
from chat_formats.adapters.tokens import TokenReader
from peg.sampling import Matcher

# isort: split
import numpy as np  # peg.sampling comes first, since it says which extra to install for numpy.

__all__ = ["DeltaStreamer", "GrammarProcessor", "generate", "model_inputs"]


@frozen
class _Row:
    """How far one sequence of a batch has come in its grammar."""

    matcher: Matcher
    """It has read the accepted tokens. Beams may share it, so it is forked and never moved."""
    accepted: int
    """The length of the sequence up to its end token, or up to a token that the grammar refused."""


class GrammarProcessor:
    """A logits processor that holds each sequence of a batch to a grammar.

    Give one grammar for all, or one for each prompt. A sequence is known by its tokens and not by its place
    in the batch, so beams may be reordered and drafts taken back. A processor serves one `generate` at a
    time.
    """

    def __init__(self, grammar: peg.Grammar | Sequence[peg.Grammar], vocabulary: peg.Vocabulary) -> None:
        grammars = grammar if isinstance(grammar, Sequence) else [grammar]
        self._starts = [Matcher(each, vocabulary) for each in grammars]
        if not vocabulary.eos:
            raise peg.Error("the vocabulary has no end token, so no reply could end")
        self._eos = vocabulary.eos
        self._only_the_end = np.isin(np.arange(len(vocabulary)), list(vocabulary.eos))
        self._ids: Any = np.empty((0, 0), np.int64)
        self._prompt_length = 0
        self._rows: list[_Row] = []

    def __call__(self, input_ids: Any, scores: Any) -> Any:
        self._follow(input_ids.cpu().numpy().copy())
        refused = np.ones(scores.shape, bool)  # Logits past the vocabulary are padding.
        for place, row in enumerate(self._rows):
            is_running = row.accepted == self._ids.shape[1]
            allowed = (row.matcher.mask() if is_running else self._only_the_end)[: refused.shape[1]]
            np.logical_not(allowed, out=refused[place, : len(allowed)])
        mask = scores.new_tensor(refused, dtype=bool)
        scores = scores.masked_fill(mask, -np.inf)
        # Where another processor has ruled out all that the grammar allows, the grammar wins.
        stuck = scores.amax(-1, keepdim=True).isneginf()
        return scores.masked_fill(stuck & ~mask, 0) if stuck.any() else scores

    def _follow(self, ids: Any) -> None:
        """Brings the matchers up to date with the tokens that the batch has now."""
        rows_per_grammar, left_over = divmod(len(ids), len(self._starts) or len(ids) + 1)
        if left_over:
            raise peg.Error(f"{len(self._starts)} grammars cannot be shared among {len(ids)} sequences")
        if self._continues(ids):
            self._rows = [self._row(place, tokens, rows_per_grammar) for place, tokens in enumerate(ids)]
        else:
            self._prompt_length = length = ids.shape[1]
            self._rows = [_Row(start, length) for start in self._starts for _ in range(rows_per_grammar)]
        self._ids = ids

    def _continues(self, ids: Any) -> bool:
        """Whether these are further steps from the same prompts, rather than another `generate`."""
        prompt = np.s_[:, : self._prompt_length]
        return ids.shape[1] <= self._ids.shape[1] + 1 and np.array_equal(ids[prompt], self._ids[prompt])

    def _row(self, place: int, tokens: Any, rows_per_grammar: int) -> _Row:
        """The row for these tokens. It goes on from the last step's row that shares the longest prefix."""
        shared = _common_length(tokens, self._ids[place])
        if shared < len(tokens) - 1:
            first = place - place % rows_per_grammar
            others = range(first, first + rows_per_grammar)
            shared, place = max((_common_length(tokens, self._ids[other]), other) for other in others)
        before = self._rows[place]
        matcher, accepted = before.matcher.fork(), min(shared, before.accepted)
        matcher.rollback(before.accepted - accepted)
        while (
            accepted < len(tokens) and tokens[accepted] not in self._eos and matcher.allows(tokens[accepted])
        ):
            matcher.accept(tokens[accepted])
            accepted += 1
        return _Row(matcher, accepted)


def _common_length(one: Any, other: Any) -> int:
    length = min(len(one), len(other))
    differing = np.flatnonzero(one[:length] != other[:length])
    return int(differing[0]) if len(differing) else length


class DeltaStreamer:
    """The `streamer` of one `generate`. Iterate over it for deltas, during generation or afterwards."""

    def __init__(self, parser: ChatParser, vocabulary: peg.Vocabulary, *, id_seed: object = None) -> None:
        self._reader = TokenReader(parser, vocabulary, id_seed=id_seed)
        self._queue: SimpleQueue[list[Delta] | Exception | None] = SimpleQueue()
        self._has_prompt = False
        self._is_abandoned = False

    @property
    def message(self) -> Message:
        """The whole message, once the deltas have ended."""
        return self._reader.message

    def __iter__(self) -> Iterator[Delta]:
        try:
            while (item := self._queue.get()) is not None:
                if isinstance(item, Exception):
                    raise item
                yield from item
        finally:
            self._is_abandoned = True
            self._queue.put(None)  # A second iteration then ends at once, and does not wait.

    def put(self, ids: Any) -> None:
        if self._has_prompt:  # transformers passes the prompt first.
            self._queue.put([delta for token in ids.flatten().tolist() for delta in self._reader.feed(token)])
        elif len(ids) > 1:
            raise peg.Error(f"a streamer follows one sequence, but the batch has {len(ids)}")
        self._has_prompt = True

    def end(self) -> None:
        self._queue.put(self._reader.finish())
        self._queue.put(None)

    def _run(self, model: Any, options: dict[str, Any]) -> None:
        criteria = [*(options.pop("stopping_criteria", None) or ()), self._is_done]
        try:
            model.generate(streamer=self, stopping_criteria=criteria, **options)
        except Exception as error:
            self._queue.put(error)

    def _is_done(self, input_ids: Any, scores: Any) -> Any:
        return input_ids.new_full((1,), self._reader.ended or self._is_abandoned, dtype=bool)


def model_inputs(prompt: Prompt, tokenizer: Any) -> Any:
    """The `input_ids` and the `attention_mask` of a prompt, as tensors for `generate`."""
    return tokenizer.pad({"input_ids": [prompt.tokens(tokenizer)]}, padding=False, return_tensors="pt")


def generate(
    model: Any, parser: ChatParser, vocabulary: peg.Vocabulary, *, id_seed: object = None, **options: Any
) -> DeltaStreamer:
    """Starts `model.generate(**options)` in a thread, held to the parser's grammar.

    Iterating over the result raises any error of that thread, and leaving the loop early ends it.
    """
    processor = GrammarProcessor(parser.grammar(), vocabulary)
    options["logits_processor"] = [*(options.get("logits_processor") or ()), processor]
    streamer = DeltaStreamer(parser, vocabulary, id_seed=id_seed)
    Thread(target=streamer._run, args=(model, options)).start()
    return streamer
