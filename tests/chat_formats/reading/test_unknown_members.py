"""Members of a JSON call that are neither its name nor its arguments."""

import pytest

import chat_formats

TOOLS = [{"name": "clean", "parameters": {"properties": {"path": {"type": "string"}, "index": {}}}}]
CALLS = {
    "hermes": '<tool_call>\n{%s"name": "clean"%s}\n</tool_call>',
    "qwen3": '<tool_call>\n{%s"name": "clean"%s}\n</tool_call>',
    "mistral-nemo": '[TOOL_CALLS][{%s"name": "clean"%s}]',
    "command-r7b": '<|START_ACTION|>[{%s"tool_name": "clean"%s}]<|END_ACTION|>',
    "gigachat3": '<|message_sep|>\n\nfunction call<|role_sep|>\n{%s"name": "clean"%s}',
}


def read(name, before="", after="", mend=False):
    parser, reply = chat_formats.get(name).parser(TOOLS, mend=mend), CALLS[name] % (before, after)
    stream = parser.stream(id_seed=1)
    for character in reply:
        stream.feed(character)
    stream.finish()
    message = parser.parse(reply, id_seed=1)
    assert (stream.message, stream.message.notes) == (message, message.notes)
    return message


@pytest.mark.parametrize("name", CALLS)
@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("", ', "args": {"path": "/a"}'),
        ("", ', "path": "/a"'),
        ("", ', "type": "function", "where": "/a", "id": "x"'),
        ("", ', "index": "/a"'),
        ('"path": "/a", ', ""),
    ],
)
def test_a_call_with_one_and_no_arguments_is_broken(name, before, after):
    message = read(name, before, after)
    assert (message.status, message.tool_calls) == ("malformed", [])
    assert "/a" in message.unparsed


@pytest.mark.parametrize("name", CALLS)
def test_mending_does_not_guess_what_one_means(name):
    message = read(name, after=', "where": "/a"', mend=True)
    assert not message.tool_calls and "/a" in message.unparsed
    assert [note.kind for note in message.notes] == ["broken-call"]


def test_the_error_names_the_member_that_is_missing():
    assert 'expected "," and "arguments"' in read("hermes", after=', "args": {}').error


@pytest.mark.parametrize("name", CALLS)
@pytest.mark.parametrize(
    ("before", "after"),
    [
        ('"why": "x", ', ', "parameters": {"path": "/a"}'),
        ("", ', "why": ["x"], "parameters": {"path": "/a"}'),
        ("", ', "parameters": {"path": "/a"}, "why": "x"'),
    ],
)
def test_beside_arguments_one_is_noted(name, before, after):
    message = read(name, before, after)
    assert [call.arguments for call in message.tool_calls] == ['{"path": "/a"}']
    assert [note.kind for note in message.notes] == ["ignored-member"]


@pytest.mark.parametrize("name", CALLS)
def test_an_id_or_a_type_needs_no_arguments(name):
    message = read(name, '"type": "function", ', ', "call_id": "x"')
    assert ([call.arguments for call in message.tool_calls], message.notes) == (["{}"], [])
