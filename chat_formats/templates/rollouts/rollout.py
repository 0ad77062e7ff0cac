"""`Rollout`, a row of token ids that only grows."""

from __future__ import annotations

import copy
from bisect import bisect
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate
from typing import Any, NamedTuple, Self

from chat_formats.errors import RequestError
from chat_formats.messages import Message
from chat_formats.parser import ChatParser
from chat_formats.reading.stream import ends_of_turn
from chat_formats.templates.render.messages import PLACE, objects
from chat_formats.templates.render.tools import warn_if_unlisted
from chat_formats.templates.rollouts.conversation import Conversation, in_turns
from chat_formats.templates.rollouts.sampled import SampledReply, TokenKind, checked_ids, pieces_of
from chat_formats.templates.rollouts.setup import Setup
from chat_formats.templates.rollouts.stretches import PromptStretch, ReplyStretch, Stretch
from chat_formats.templates.rollouts.tokens import codec_of
from chat_formats.templates.rollouts.window import Window
from chat_formats.tools import Json

_SHOWN_BYTES = 40


class Row(NamedTuple):
    """One reply, after the prompt that a server renders for it. The fields are those of a `Rollout`."""

    ids: list[int]
    mask: list[int]
    kinds: list[TokenKind]


class Rollout:
    """A conversation as one row of token ids, which `TemplateFormat.rollout` begins.

    What is in the row never changes. A step that raises adds nothing. Each list that it gives is a new one.
    """

    def __init__(self, setup: Setup, tokenizer: Any, stretches: Sequence[Stretch] = ()) -> None:
        self._setup, self._codec, self._stretches = setup, codec_of(tokenizer), [*stretches]
        eos = self._codec.tokenizer.eos_token
        self._ends = ends_of_turn((*setup.stop, *filter(None, [eos])))
        self._conversation = [None, *self._conversations()][-1]
        """The one at the last prompt."""

    @property
    def ids(self) -> list[int]:
        """The whole row. Unless it ends in a reply, it is the prompt for the next."""
        ids: list[int] = []
        for stretch in self._stretches:
            ids += stretch.ids
        return ids

    @property
    def mask(self) -> list[int]:
        """For each token: 1 if it is the model's own, sampled or written, and else 0."""
        mask: list[int] = []
        for stretch in self._stretches:
            mask += [int(isinstance(stretch, ReplyStretch))] * len(stretch.ids)
        return mask

    @property
    def parser(self) -> ChatParser:
        """The parser for the reply to the last prompt. Its grammar is the one to sample under."""
        return self._setup.parser(self._window)

    @property
    def messages(self) -> list[Json]:
        """The conversation, with the sampled replies in OpenAI's shape."""
        return objects(_messages_of(self._stretches), "messages")

    def add_reply(self, ids: Iterable[int], *, truncated: bool = False, id_seed: object = None) -> Message:
        """Appends sampled ids as they are, but for padding after the end of turn, and gives their message.

        `truncated` says that the reply was cut off. Further ids may then go on with it.
        """
        ids, last, earlier = checked_ids(ids), self._stretches[-1], self._stretches
        if isinstance(last, ReplyStretch):
            if not last.truncated:
                raise RequestError("the row ends in a reply: add the messages that follow it first")
            ids, earlier = last.ids + ids, earlier[:-1]
        ids, prompt = self._codec.without_padding(ids, self._ends), earlier[-1]
        assert isinstance(prompt, PromptStretch)
        message = self._read(ids, self.parser, truncated, id_seed).message
        self._stretches = [*earlier, ReplyStretch.sampled(ids, message, prompt, bool(truncated))]
        return message

    def add(self, messages: Iterable[Any]) -> None:
        """Appends results, users' turns and any other messages. Give all up to the next reply at once.

        The row then ends in the prompt for that reply, unless the last is the assistant's.
        """
        self._add(messages)

    def copy(self) -> Self:
        """A rollout that goes on by itself from here, as each sample of a group does."""
        return copy.copy(self)

    @property
    def kinds(self) -> list[TokenKind]:
        """For each token: `prompt`, or the model's `reasoning`, `content`, `call` or other `markup`."""
        kinds: list[TokenKind] = []
        for stretch, window in self._with_windows():
            kinds += self._kinds_in(stretch, window)
        return kinds

    @property
    def message_indices(self) -> list[int]:
        """For each token: the index of its message. The generation prompt counts with the reply that it opens."""
        indices: list[int] = []
        previous = None
        for stretch, window in self._with_windows():
            if isinstance(stretch, PromptStretch):
                indices += self._indices_in(stretch, window, previous)
            else:
                indices += [stretch.first] * len(stretch.ids)
            previous = stretch.ids[-1] if stretch.ids else previous
        return indices

    @property
    def difference(self) -> str | None:
        """Says where the last prompt first differs from a server's rendering of its messages, if it does.

        It does where the template drops earlier reasoning, and where a reply is not spelled as the template would.
        """
        stretches = self._stretches[: -1 if self._ends_in_reply else None]
        vocabulary = self._setup.vocabulary or self._codec.vocabulary
        own = pieces_of((id for it in stretches for id in it.ids), vocabulary)
        ours, theirs = b"".join(own), b"".join(pieces_of(self._served(stretches), vocabulary))
        if ours == theirs:
            return None
        token = min(bisect([*accumulate(map(len, own))], _common_length(ours, theirs)), len(own) - 1)
        at = sum(map(len, own[:token]))
        kept, served = (text[at : at + _SHOWN_BYTES].decode(errors="ignore") for text in (ours, theirs))
        return (
            f"in messages[{self.message_indices[token]}], the row has {kept!r} where a server has {served!r}"
        )

    def turns(self) -> list[Row]:
        """A row for each reply: the prompt as a server renders it, and the reply's own ids."""
        rows = []
        for place, (stretch, window) in enumerate(self._with_windows()):
            if isinstance(stretch, ReplyStretch):
                prompt = self._served(self._stretches[:place])
                kinds: list[TokenKind] = ["prompt"] * len(prompt)
                mask = [0] * len(prompt) + [1] * len(stretch.ids)
                rows.append(Row(prompt + stretch.ids, mask, kinds + self._kinds_in(stretch, window)))
        return rows

    def __deepcopy__(self, memo: object) -> Self:
        return self.copy()

    def __copy__(self) -> Self:
        twin = object.__new__(type(self))
        vars(twin).update(vars(self), _stretches=[*self._stretches])
        return twin

    def __reduce__(self) -> tuple[Any, ...]:
        return Rollout, (self._setup, self._codec.tokenizer, self._stretches)

    # Appending

    def _add(self, messages: Iterable[Any], continued: str | None = None) -> None:
        given, last = objects(messages, "messages"), self._stretches[-1:]
        first = sum(each.first + len(each.messages) for each in last)
        lead, turns = in_turns(self._setup.renderer.habits.plain(given, first), continued)

        def as_given(plain: list[Json]) -> list[Json]:
            return [given[message[PLACE] - first] for message in plain]

        grown = self.copy()
        if not last or self._ends_in_reply:
            grown._add_prompt(first, as_given(lead), lead, None if turns else continued)
        elif lead:
            raise RequestError(
                "the row ends in the prompt for a reply, which cannot be taken back:"
                " give all the messages between two replies at once"
            )
        for reply, following in turns:
            is_last = reply is turns[-1].reply
            grown._add_written(as_given([reply]), reply)
            if following or not is_last:
                grown._add_prompt(
                    reply[PLACE] + 1, as_given(following), following, continued if is_last else None
                )
        self._stretches, self._conversation = grown._stretches, grown._conversation

    def _add_written(self, given: list[Json], reply: Json) -> None:
        assert self._conversation
        ids = self._codec.encode(self._setup.written(reply, self._conversation), self._last_token)
        self._stretches.append(ReplyStretch(ids, reply[PLACE], given))

    def _add_prompt(self, first: int, given: list[Json], plain: list[Json], continued: str | None) -> None:
        reply = self._stretches[-1] if self._stretches else None
        self._conversation = self._then(self._conversation, reply, plain, continued)
        window, codec, previous = self._window, self._codec, self._last_token
        text, closer = window.prompt, []
        if reply is None:
            warn_if_unlisted(window.renderer.tools, text)
        elif self._is_closed(reply, window):
            text = text.removeprefix(codec.space_after(reply.ids))
        else:
            closer = codec.encode(window.ending.closer, previous)
        ids = closer + codec.encode(text, closer[-1] if closer else previous)
        self._stretches.append(PromptStretch(ids, first, given, continued, len(closer)))

    def _is_closed(self, reply: Stretch, window: Window) -> bool:
        """The model's own end of turn stays, and serves for the template's."""
        ending = window.ending
        return self._codec.ends_in(reply.ids, {ending.closer, *(() if ending.opens_next else self._ends)})

    def _then(
        self, before: Conversation | None, reply: Stretch | None, plain: list[Json], continued: str | None
    ) -> Conversation:
        renderer = self._setup.renderer
        if not before or not isinstance(reply, ReplyStretch):
            return Conversation.of(renderer, plain, continued)
        (turn,) = renderer.habits.plain([reply.as_answered_by(plain)], reply.first)
        return before.then(turn, plain, continued)

    @property
    def _window(self) -> Window:
        assert self._conversation
        return self._conversation.window

    @property
    def _ends_in_reply(self) -> bool:
        return isinstance(self._stretches[-1], ReplyStretch)

    @property
    def _last_token(self) -> int | None:
        return next((it.ids[-1] for it in reversed(self._stretches) if it.ids), None)

    # Looking back

    def _conversations(self) -> Iterator[Conversation]:
        """The conversation at each prompt. Nothing is rendered for that."""
        conversation, reply = None, None
        for stretch in self._stretches:
            if isinstance(stretch, PromptStretch):
                plain = self._setup.renderer.habits.plain(stretch.messages, stretch.first)
                yield (conversation := self._then(conversation, reply, plain, stretch.continued))
            reply = stretch

    def _with_windows(self) -> Iterator[tuple[Stretch, Window]]:
        """Each prompt with its window, and each reply with that of its prompt."""
        for turn, conversation in enumerate(self._conversations()):
            for stretch in self._stretches[2 * turn : 2 * turn + 2]:
                yield stretch, conversation.window

    def _read(self, ids: list[int], parser: ChatParser, truncated: bool, id_seed: object) -> SampledReply:
        vocabulary = self._setup.vocabulary or self._codec.vocabulary
        return SampledReply(ids, parser, vocabulary, self._ends, truncated, id_seed)

    def _kinds_in(self, stretch: Stretch, window: Window) -> list[TokenKind]:
        if not isinstance(stretch, ReplyStretch):
            return ["prompt"] * len(stretch.ids)
        parser = self._setup.parser(window) if stretch.is_sampled else self._setup.judge(window)
        return self._read(stretch.ids, parser, stretch.truncated, id_seed=0).kinds()

    def _indices_in(self, prompt: PromptStretch, window: Window, previous: int | None) -> list[int]:
        """A message has the tokens that it adds to a rendering of those before it."""
        closer, ids = prompt.ids[: prompt.closer_length], prompt.ids[prompt.closer_length :]
        indices: list[int] = []
        for count, message in enumerate(window.given[: -1 if prompt.continued else None], 1):
            text = window.text(window.given[:count], generation=False, checked=False)
            length = _common_length(self._codec.encode(text, closer[-1] if closer else previous), ids)
            if PLACE in message:
                indices += [message[PLACE]] * (length - len(indices))
        return [prompt.first - 1] * len(closer) + indices + [prompt.reply_index] * (len(ids) - len(indices))

    def _served(self, stretches: Sequence[Stretch]) -> list[int]:
        """A server's ids for the prompt that these stretches end in."""
        prompt, renderer = stretches[-1], self._setup.renderer
        assert isinstance(prompt, PromptStretch)
        messages = renderer.habits.plain(_messages_of(stretches))
        return self._codec.encode(renderer.rendering(messages, renderer.tools, True, prompt.continued), None)


def _messages_of(stretches: Sequence[Stretch]) -> list[Json]:
    messages: list[Json] = []
    for stretch in stretches:
        messages[stretch.first :] = stretch.messages  # A reply replaces the message that it continues.
    return messages


def _common_length(one: Sequence[int], other: Sequence[int]) -> int:
    pairs = enumerate(zip(one, other, strict=False))
    return next((place for place, (a, b) in pairs if a != b), min(len(one), len(other)))
