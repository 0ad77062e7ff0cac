"""Replies that are made to hurt a parser, cut from each format's sample."""

import re

from tests.support.replies import REPLIES, SAID, THOUGHT


def hostile_replies(name, size):
    """Each has about `size` characters, but for the brackets, of which there are a tenth as many."""
    reply = REPLIES[name]
    before_value = reply[: reply.rindex("3", 0, reply.index("days") + 60 if "nemo" not in name else -20)]
    markers = re.findall(r"<[^<>\s]+>|\[[A-Z_/]+\]", reply) or [">>>", '{"name"']
    header = reply[max(0, reply.index("forecast") - 60) : reply.index("forecast") + 4]
    argument = reply[reply.index("city") - 1 : reply.index("days") - 1]

    def filled(text):
        return text * (size // len(text))

    return {
        "open brackets": before_value + "[" * (size // 10),
        "open braces": before_value + '{"a":' * (size // 10),
        "balanced brackets": before_value
        + "[" * (size // 10)
        + "]" * (size // 10)
        + reply[len(before_value) + 1 :],
        "partial markers": filled("".join(marker[:-1] for marker in markers)),
        "partial markers in a value": reply.replace(
            "Oslo", filled("".join(marker[:-1] for marker in markers))
        ),
        "first characters of markers": filled(markers[0][0]),
        "unclosed headers": filled(header),
        "one argument again and again": reply.replace(argument, filled(argument)),
        "newlines": "a" + filled("\n") + reply,
        "spaces": filled(" ") + reply + filled(" "),
        "whitespace in a call": before_value + filled(" \n") + reply[len(before_value) :],
        "backslashes": reply.replace("Oslo", filled("\\")),
        "NUL and lone surrogates": reply.replace("Oslo", filled("\0\ud800 \udfff")),
    }


def hostile_prose(name, size):
    """Text of about `size` characters that keeps opening what might be a quotation or a call."""
    reply = REPLIES[name]
    thought, _, answer = reply.rpartition(SAID)
    head = answer[: answer.index("city")]
    units = {
        "fences": "```\n",
        "fenced calls": f"a\n```\n{answer}\n```\n",
        "backticks": "`a` ``",
        "heads in backticks": f"`{head.strip()}` ",
        "broken calls": answer.replace("days", "days\0<?").replace("Oslo", '"?'),
        "unmarked beginnings": '\n{"name": "forecast", "arguments": {"city": [',
        "unmarked strings": '\n{"name": "forecast", "arguments": {"city": "a',
        "unmarked tags": "\n<function=forecast>\n<parameter=city>\na",
        "unmarked calls": '\n{"name": "clock", "arguments": {}}',
        "unmarked arguments": '\n{"arguments": {"city": [',
        "opened tags": "<tool_call>\n<function=forecast>\n<parameter=city>\na",
        "block quotes": f"> {answer.strip()}\n",
        "elements": f"<code>{answer} a",
        "wrappers": "\n<a>\n```json\n[",
    }
    replies = {label: thought + unit * (size // len(unit)) + "\nBye" for label, unit in units.items()}
    calls, heads = answer * (size // len(answer)), head * (size // len(head))
    return replies | {
        "calls in an open fence": f"{thought}a\n```\n{calls}",
        "calls after a backtick": f"{thought}a `{calls}",
        "drafted heads": reply.replace(THOUGHT, heads),
        "calls in open reasoning": reply.partition(THOUGHT)[0] + calls,
    }
