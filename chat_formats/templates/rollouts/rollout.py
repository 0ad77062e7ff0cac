"""`Rollout`, a row of token ids that only grows."""

from __future__ import annotations

from bisect import bisect
from collections.abc import Iterable, Sequence
from itertools import accumulate, chain
from typing import Any, NamedTuple, Self

from chat_formats.errors import RequestError
from chat_formats.messages import Message
from chat_formats.parser import ChatParser
from chat_formats.templates.render.messages import objects
from chat_formats.templates.rollouts import labels
from chat_formats.templates.rollouts.appending import appended, conversations
from chat_formats.templates.rollouts.conversation import Conversation
from chat_formats.templates.rollouts.sampled import TokenKind, checked_ids, pieces_of
from chat_formats.templates.rollouts.setup import RowSetup
from chat_formats.templates.rollouts.stretches import PromptStretch, ReplyStretch, Stretch, messages_of
from chat_formats.tools import Json

_SHOWN_BYTES = 40


class Row(NamedTuple):
    """One reply, after the prompt that a server renders for it. The fields are those of a `Rollout`."""

    ids: list[int]
    mask: list[int]
    kinds: list[TokenKind]


class Rollout:
    """A conversation as one row of token ids. `TemplateFormat.rollout` makes one.

    What is in the row never changes, and a step that raises adds nothing. Each list is a new one.
    """

    def __init__(
        self, setup: RowSetup, stretches: Sequence[Stretch], conversation: Conversation | None = None
    ) -> None:
        self._setup, self._stretches = setup, [*stretches]
        self._conversation = conversation or [*conversations(setup, stretches)][-1]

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
    def kinds(self) -> list[TokenKind]:
        """For each token: `prompt`, or the model's `reasoning`, `content`, `call` or other `markup`."""
        return [*chain.from_iterable(labels.kinds_by_stretch(self._setup, self._stretches))]

    @property
    def message_indices(self) -> list[int]:
        """For each token: the index of its message. A generation prompt counts with its reply."""
        return labels.message_indices(self._setup, self._stretches)

    @property
    def messages(self) -> list[Json]:
        """The conversation, with the sampled replies in OpenAI's shape."""
        return objects(messages_of(self._stretches), "messages")

    @property
    def parser(self) -> ChatParser:
        """The parser for the reply to the last prompt. Its grammar is the one to sample under."""
        return self._setup.parser(self._conversation.window)

    def add_reply(self, ids: Iterable[int], *, truncated: bool = False, id_seed: object = None) -> Message:
        """Appends sampled ids as they are, but for padding after the end of turn, and gives their message.

        `truncated` says that the reply was cut off. Further ids may then go on with it.
        """
        ids, truncated, earlier = checked_ids(ids), bool(truncated), self._to_last_prompt()
        if isinstance(begun := self._stretches[-1], ReplyStretch):
            if not begun.truncated:
                raise RequestError("the row ends in a reply: add the messages that follow it first")
            ids = begun.ids + ids
        ids, prompt = self._setup.without_padding(ids), earlier[-1]
        assert isinstance(prompt, PromptStretch)
        message = self._setup.read(ids, self.parser, truncated, id_seed).message
        self._stretches = [*earlier, ReplyStretch.sampled(ids, message, prompt, truncated)]
        return message

    def add(self, messages: Iterable[Any]) -> None:
        """Appends results, users' turns and any other messages. Give all up to the next reply at once.

        The row then ends in the prompt for that reply, unless the last of them is the assistant's.
        """
        more, self._conversation = appended(
            self._setup, self._stretches[-1], self._conversation, messages, None
        )
        self._stretches += more

    def copy(self) -> Self:
        """A rollout that goes on by itself from here, as each sample of a group does."""
        return type(self)(self._setup, self._stretches, self._conversation)

    @property
    def difference(self) -> str | None:
        """Says where the last prompt first differs from a server's rendering of its messages, if it does.

        It does where the template drops earlier reasoning, or would spell a sampled reply in another way.
        """
        stretches, vocabulary = self._to_last_prompt(), self._setup.vocabulary
        own = pieces_of(chain.from_iterable(it.ids for it in stretches), vocabulary)
        (served_ids,) = self._setup.codec.encode([self._served(stretches)])
        ours, theirs = b"".join(own), b"".join(pieces_of(served_ids, vocabulary))
        if ours == theirs:
            return None
        token = min(bisect([*accumulate(map(len, own))], labels.common_length(ours, theirs)), len(own) - 1)
        at, index = sum(map(len, own[:token])), self.message_indices[token]
        kept, served = (text[at : at + _SHOWN_BYTES].decode(errors="ignore") for text in (ours, theirs))
        return f"in messages[{index}], the row has {kept!r} where a server has {served!r}"

    def turns(self) -> list[Row]:
        """A row for each reply: the prompt as a server renders it, and the reply's own ids."""
        setup, stretches, rows = self._setup, self._stretches, []
        places = [place for place, stretch in enumerate(stretches) if isinstance(stretch, ReplyStretch)]
        prompts = setup.codec.encode_prompts((self._served(stretches[:at]) for at in places), setup.ends)
        kinds = [*labels.kinds_by_stretch(setup, stretches)]
        for at, prompt in zip(places, prompts, strict=True):
            reply = stretches[at].ids
            before: list[TokenKind] = ["prompt"] * len(prompt)
            rows.append(Row(prompt + reply, [0] * len(prompt) + [1] * len(reply), before + kinds[at]))
        return rows

    def _to_last_prompt(self) -> list[Stretch]:
        """The stretches without the reply in which the row may end."""
        return self._stretches[: -1 if isinstance(self._stretches[-1], ReplyStretch) else None]

    def _served(self, stretches: Sequence[Stretch]) -> str:
        """The text that a server would render from scratch for these stretches, which end in a prompt."""
        prompt, renderer = stretches[-1], self._setup.renderer
        assert isinstance(prompt, PromptStretch)
        messages = renderer.paired(renderer.habits.plain(messages_of(stretches)))
        return renderer.rendering(messages, renderer.tools, generation=True, continued=prompt.continued)

    __copy__ = copy

    def __deepcopy__(self, memo: object) -> Self:
        return self.copy()

    def __reduce__(self) -> tuple[Any, ...]:
        """The conversation is left out and rebuilt, since it holds `MARK`, which differs in each process."""
        return Rollout, (self._setup, self._stretches)
