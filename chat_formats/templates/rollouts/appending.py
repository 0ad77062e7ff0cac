"""Turns messages into stretches: each of the assistant's is a reply, and those between are a prompt."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import partial

from chat_formats.errors import RequestError
from chat_formats.templates.render.messages import PLACE, objects
from chat_formats.templates.render.tools import warn_if_unlisted
from chat_formats.templates.rollouts.conversation import Conversation, in_turns
from chat_formats.templates.rollouts.setup import RowSetup
from chat_formats.templates.rollouts.stretches import PromptStretch, ReplyStretch, Stretch
from chat_formats.templates.rollouts.writing import written
from chat_formats.tools import Json


def appended(
    setup: RowSetup,
    last: Stretch | None,
    before: Conversation | None,
    messages: object,
    continued: str | None,
) -> tuple[list[Stretch], Conversation]:
    """The stretches that the messages add to a row, and the conversation at the row's new last prompt.

    `last` is the row's last stretch so far, and `before` is the conversation at its last prompt. Both are
    `None` for a new row. `continued` is the field of the last message in which the row is to end, if any.
    """
    first = last.first + len(last.messages) if last else 0
    given = objects(messages, "messages", first)
    lead, turns = in_turns(setup.renderer.habits.plain(given, first), continued)
    tail = setup.codec.tail(last.ids) if last else None
    # All the texts are encoded in one batch, which is faster. Each has a maker that then takes its ids.
    texts: list[str] = []
    makers: list[Callable[[list[int]], Stretch]] = []

    def add_prompt(conversation: Conversation, start: int, count: int) -> None:
        window, reply = conversation.window, texts[-1] if texts else tail
        texts.append(window.prompt if reply is None else setup.bridge_after(reply, window, window.prompt))
        own = given[start - first : start - first + count]
        makers.append(partial(PromptStretch, first=start, messages=own, continued=window.continued))

    if isinstance(last, PromptStretch) and before:
        if lead:
            raise RequestError(
                "the row ends in the prompt for a reply, which cannot be taken back:"
                " give all the messages between two replies at once"
            )
        conversation = before
    else:
        conversation = _at_next_prompt(setup, before, last, lead, None if turns else continued)
        add_prompt(conversation, first, len(lead))
    if not last:
        warn_if_unlisted(setup.renderer.tools, texts[0])
    for reply, following in turns:
        place, is_last = reply[PLACE], reply is turns[-1].reply
        texts.append(written(reply, conversation, setup.verifier(conversation.window)))
        makers.append(partial(ReplyStretch, first=place, messages=[given[place - first]]))
        if following or not is_last:
            conversation = conversation.then(reply, following, continued if is_last else None)
            add_prompt(conversation, place + 1, len(following))

    encoded = setup.codec.encode(texts, tail)
    return [make(ids) for make, ids in zip(makers, encoded, strict=True)], conversation


def conversations(setup: RowSetup, stretches: Sequence[Stretch]) -> Iterator[Conversation]:
    """Rebuilds the conversation at each prompt of a row. This renders nothing."""
    conversation, reply = None, None
    for stretch in stretches:
        if isinstance(stretch, PromptStretch):
            plain = setup.renderer.habits.plain(stretch.messages, stretch.first)
            yield (conversation := _at_next_prompt(setup, conversation, reply, plain, stretch.continued))
        reply = stretch


def _at_next_prompt(
    setup: RowSetup,
    before: Conversation | None,
    reply: Stretch | None,
    plain: list[Json],
    continued: str | None,
) -> Conversation:
    """The conversation after a reply and the `plain` messages. Without a reply, it begins with those."""
    if not before or not isinstance(reply, ReplyStretch):
        return Conversation.of(setup.renderer, plain, continued)
    (turn,) = setup.renderer.habits.plain([reply.as_answered_by(plain)], reply.first)
    return before.then(turn, plain, continued)
