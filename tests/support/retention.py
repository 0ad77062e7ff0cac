"""Streams replies that hold secrets, and prints each string in memory that still holds one afterwards.

It runs as a process of its own, whose heap is small enough to search.
"""

import gc
import random

import chat_formats
from tests.support.caches import at_once
from tests.support.promises import all_of
from tests.support.replies import REPLIES, SAID, THOUGHT, TOOLS

FORMATS = ["qwen3", "qwen3.5", "gemma4", "gpt-oss", "kimi-k2", "pythonic"]


def read_with(secret, parser, reply, rng):
    """Puts the secret in place of each text, name, key and value, and cuts the reply in several ways."""
    for word in [THOUGHT, SAID, "forecast", "city", "Oslo", "days", "3"]:
        whole = reply.replace(word, rng.choice(["{}", "<{}", "pw={}\n", "`{}`"]).format(secret))
        cut_off = whole[: whole.find(secret) + len(secret)]
        for text, size in [(whole, 1), (whole, 9), (whole, 20), (cut_off, 9)]:
            stream = parser.stream()
            for start in range(0, len(text), size):
                stream.feed(text[start : start + size])
            stream.finish()
        all_of(parser.parse(whole))


def strings_holding(secrets):
    """The collector lists no tuple or dict of plain values, so those are followed from their owners."""
    gc.collect()
    found, pending = set(), gc.get_objects()
    while pending:
        each = pending.pop()
        for inner in [*each, *each.values()] if type(each) is dict else gc.get_referents(each):
            if type(inner) is str and any(secret in inner and secret is not inner for secret in secrets):
                found.add(inner)
            elif type(inner) in (tuple, dict) and not gc.is_tracked(inner):
                pending.append(inner)
    return found


def main():
    rng = random.Random(0)
    secrets = ["".join(rng.choices(alphabet, k=6)) for alphabet in ["QXZ", "§¶€", "鍵錠符", "4679"]]
    with at_once():
        for name in FORMATS:
            for mend in (False, True):
                for secret in secrets:
                    read_with(secret, chat_formats.get(name).parser(TOOLS, mend=mend), REPLIES[name], rng)
    print(ascii(sorted(strings_holding(secrets))))


if __name__ == "__main__":
    main()
