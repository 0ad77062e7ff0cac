"""The harness that puts a reply through the promises."""

import json
import random
from functools import lru_cache

import chat_formats


def strict_json(text):
    def unique(pairs):
        assert len(dict(pairs)) == len(pairs), f"a repeated key in {text}"
        return dict(pairs)

    return json.loads(text, object_pairs_hook=unique, parse_constant=lambda word: 1 / 0)


def calls_of(message):
    return [(call.name, strict_json(call.arguments)) for call in message.tool_calls]


def kinds_of(message):
    return [note.kind for note in message.notes]


def chunkings(text):
    yield [text]
    yield list(text)
    rng = random.Random(len(text))
    cuts = sorted(rng.randrange(len(text) + 1) for _ in range(len(text) // 4))
    yield [text[start:end] for start, end in zip([0, *cuts], [*cuts, len(text)], strict=True)]


def assert_deltas_add_up(deltas, message):
    """As a client adds them up, from OpenAI's shape."""
    texts, calls = {"content": "", "reasoning_content": ""}, []
    for delta in deltas:
        chunk = delta.to_openai()
        for part in chunk.pop("tool_calls", []):
            if part["index"] == len(calls):
                calls.append(chat_formats.ToolCall(part["id"], part["function"]["name"], ""))
            calls[part["index"]].arguments += part["function"]["arguments"]
        for key, text in chunk.items():
            assert text
            texts[key] += text
    assert texts == {"content": message.content, "reasoning_content": message.reasoning}
    broken = [call for call in calls if call not in message.tool_calls]
    assert [call for call in calls if call not in broken] == message.tool_calls
    assert broken[-1:] == [*filter(None, [message.unfinished_call])]
    assert len(broken) < 2 or message.error
    for delta in (delta for delta in deltas if delta.finished_call):
        assert all(note.call == delta.index and note in message.notes for note in delta.notes)
    assert [delta.finished_call for delta in deltas if delta.finished_call] == message.tool_calls


def all_of(message):
    return message, message.notes, message.parts


@lru_cache(maxsize=8)
def reloaded(parser):
    return chat_formats.ChatParser.from_json(parser.to_json())


def read(parser, text, *, in_grammar=False):
    """The message, once every way to reach it has agreed."""
    message = parser.parse(text, id_seed=1)
    for chunks in chunkings(text):
        stream = parser.stream(id_seed=1)
        deltas = [delta for chunk in chunks for delta in stream.feed(chunk)] + stream.finish()
        assert all_of(stream.message) == all_of(message)
        assert_deltas_add_up(deltas, message)
    assert all_of(reloaded(parser).parse(text, id_seed=1)) == all_of(message)
    assert reloaded(parser).grammar().text == parser.grammar().text
    accepted = parser.grammar().accepts(text)
    assert accepted or not in_grammar
    assert message.status == "complete" or not accepted
    return message
