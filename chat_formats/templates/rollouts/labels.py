"""Gives each token of a row its kind and its message. Few callers need those, so they are made on demand."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from chat_formats.templates.render.messages import PLACE
from chat_formats.templates.rollouts.appending import conversations
from chat_formats.templates.rollouts.sampled import TokenKind
from chat_formats.templates.rollouts.setup import RowSetup
from chat_formats.templates.rollouts.stretches import PromptStretch, ReplyStretch, Stretch
from chat_formats.templates.rollouts.window import Window


def kinds_by_stretch(setup: RowSetup, stretches: Sequence[Stretch]) -> Iterator[list[TokenKind]]:
    for stretch, window in _with_windows(setup, stretches):
        if isinstance(stretch, ReplyStretch):
            parser = setup.parser(window) if stretch.is_sampled else setup.verifier(window)
            yield setup.read(stretch.ids, parser, stretch.truncated).kinds()
        else:
            yield ["prompt"] * len(stretch.ids)


def message_indices(setup: RowSetup, stretches: Sequence[Stretch]) -> list[int]:
    indices: list[int] = []
    tail = None
    for stretch, window in _with_windows(setup, stretches):
        if isinstance(stretch, PromptStretch):
            indices += _indices_in(setup, stretch, window, tail)
        else:
            indices += [stretch.first] * len(stretch.ids)
            tail = setup.codec.tail(stretch.ids)
    return indices


def _indices_in(setup: RowSetup, prompt: PromptStretch, window: Window, tail: str | None) -> list[int]:
    """The index of the message of each token in a prompt. `tail` is the end of the reply before it.

    The prompt is rendered with one more message at a time, and the tokens that a step adds are that
    message's. A closer that had to be added counts with the reply before, and the generation prompt with the
    next.
    """
    texts = {prompt.first - 1: ""}
    for count, message in enumerate(window.given[: -1 if prompt.continued else None], 1):
        if PLACE in message:  # A filler that we added has none, and counts with the next message.
            texts[message[PLACE]] = window.text(window.given[:count], generation=False)
    indices: list[int] = []
    for index, text in texts.items():
        (ids,) = setup.codec.encode([text if tail is None else setup.bridge_after(tail, window, text)], tail)
        indices += [index] * (common_length(ids, prompt.ids) - len(indices))
    return indices + [prompt.reply_index] * (len(prompt.ids) - len(indices))


def _with_windows(setup: RowSetup, stretches: Sequence[Stretch]) -> Iterator[tuple[Stretch, Window]]:
    """Each stretch with the window that renders it, or for a reply, that renders its prompt."""
    for turn, conversation in enumerate(conversations(setup, stretches)):
        for stretch in stretches[2 * turn : 2 * turn + 2]:
            yield stretch, conversation.window


def common_length(one: Sequence[int], other: Sequence[int]) -> int:
    pairs = enumerate(zip(one, other, strict=False))
    return next((place for place, (a, b) in pairs if a != b), min(len(one), len(other)))
