"""Facts that follow from a format alone, whatever the request: its markers, and the names it cannot write."""

import re
from collections.abc import Callable

from chat_formats.combinators.analysis import VARIES, trigger_prefixes, walk
from chat_formats.combinators.reply import Reply
from chat_formats.errors import RequestError
from peg import Arena
from peg.base import charset
from peg.definition import nodes as n
from peg.dialect import KEY
from peg.parsing.patterns import character_class


def name_check(reply: Reply) -> Callable[[list[str]], None]:
    """A function that raises a `RequestError` for a tool's name that the parser could not read back."""
    heads = [call.opener.whole for calls in reply.calls if not calls.parse_only for call in calls.spellings]
    name_nodes = [key.parts[0].node for head in heads for key in walk(head) if isinstance(key.node, n.Key)]
    name_ends = [node.ranges for node in name_nodes if isinstance(node, n.Chars)]
    search = re.compile(character_class(charset.union(charset.SURROGATES, *name_ends))).search
    opener = reply.content.open.text.strip()

    def check(names: list[str]) -> None:
        if opener not in names and not search("".join(names)):  # One search spares a loop over many tools.
            return
        for name in names:
            if (found := search(name)) or name == opener:
                why = f"holds {found[0]!r}" if found else "opens content"
                raise RequestError(f"this format cannot write the tool name {name!r}, which {why}")

    return check


def markup(arena: Arena, reply: Reply) -> tuple[str, ...]:
    """The markers that get the note `leftover-markup` if they turn up in content or in a raw value."""
    texts = [*arena.definition.markers]
    for calls in reply.calls:
        # An opener that only the grammar has may be ordinary words.
        if calls.marked or trigger_prefixes(calls.opening):
            texts += calls.announcements
        for call in calls.spellings:
            texts.append(call.close.text)
            for node in (part.node for part in walk(call.parser)):
                if isinstance(node, n.Schema) and (style := node.dialect.arguments):
                    texts += [style.before_key, style.after_value]
    stripped = dict.fromkeys(text.strip() for text in texts)
    return tuple(text for text in stripped if len(text) > 3 and KEY not in text and text.isprintable())


def openers(reply: Reply) -> tuple[str, ...]:
    """The fixed texts with which the parts of a reply begin and end, to recognise one that was cut off."""
    markers = [*reply.frames, *reply.stray, reply.end, reply.header, *(calls.close for calls in reply.calls)]
    texts = [marker.text for marker in markers] + [text for calls in reply.calls for text in calls.openers]
    return tuple(dict.fromkeys(filter(None, (text.partition(VARIES)[0].strip() for text in texts))))
