"""What follows from a format alone, whatever the request."""

import re
from collections import defaultdict
from collections.abc import Callable

from chat_formats.combinators.analysis import VARIES, has_token, leads, token_leads, walk
from chat_formats.combinators.builder import ChatBuilder
from chat_formats.combinators.calls import Call, Calls
from chat_formats.combinators.reply import Reply
from chat_formats.combinators.tags import (
    CERTAIN,
    CLOSED,
    CLOSER,
    ENVELOPE,
    FINISHED,
    LIKELY,
    MARKUP,
    NEXT,
    ONWARD,
)
from chat_formats.errors import RequestError
from peg import Arena, Parser
from peg.base import charset
from peg.definition import nodes as n
from peg.dialect import KEY
from peg.parsing.patterns import character_class


def name_check(reply: Reply) -> Callable[[list[str]], None]:
    """A function that refuses the names of tools that could not be read back."""
    heads = [call.opener.whole for calls in reply.calls if not calls.parse_only for call in calls.spellings]
    names = [key.parts[0].node for head in heads for key in walk(head) if isinstance(key.node, n.Key)]
    classes = [name.ranges for name in names if isinstance(name, n.Chars)]
    search = re.compile(character_class(charset.union(charset.SURROGATES, *classes))).search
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
    """The texts that show a misreading where they are left in content or in a raw value."""
    texts = [*arena.definition.markers]
    for calls in reply.calls:
        if calls.marked or leads(calls.opening):  # What only a grammar writes may be mere words.
            texts += calls.announcements
        for call in calls.spellings:
            texts.append(call.close.text)
            for node in (part.node for part in walk(call.parser)):
                if isinstance(node, n.Schema) and (style := node.dialect.arguments):
                    texts += [style.before_key, style.after_value]
    stripped = (text.strip() for text in texts)
    return tuple(
        dict.fromkeys(text for text in stripped if len(text) > 3 and KEY not in text and text.isprintable())
    )


def openers(reply: Reply) -> tuple[str, ...]:
    """The fixed texts with which its parts begin and end."""
    markers = [*reply.frames, *reply.stray, reply.end, reply.header, *(calls.close for calls in reply.calls)]
    texts = [marker.text for marker in markers] + [text for calls in reply.calls for text in calls.openers]
    return tuple(dict.fromkeys(filter(None, (text.partition(VARIES)[0].strip() for text in texts))))


def define_surroundings(p: ChatBuilder, reply: Reply, stop: Parser) -> None:
    """The rules by which arguments know what stands around them."""
    turn_end = stop | p.end()
    rules: dict[str, list[Parser]] = defaultdict(list, {CLOSER: [], NEXT: [], CERTAIN: [], ENVELOPE: []})
    for calls in reply.calls:
        for call in calls.spellings:
            for name, options in _surroundings(p, calls, call, turn_end).items():
                rules[name] += options
    rules[ONWARD] += [p.ref(NEXT), turn_end]
    rules[MARKUP].append(p.ref(CLOSER))
    rules[LIKELY].append(turn_end)
    ends = [lead for marker in (reply.between, reply.end) for lead in token_leads(marker.core)]
    rules[CLOSED] += [p.ref(CLOSER), stop, *ends]
    rules[FINISHED].append(p.ref(CLOSED))
    for name, options in rules.items():
        p.rule(name, p.choice(*{option.node: option for option in options}.values()))


def _surroundings(p: ChatBuilder, calls: Calls, call: Call, turn_end: Parser) -> dict[str, list[Parser]]:
    """What one spelling adds to each of those rules."""
    closers, openers = [*call.close.closers, *calls.close.closers], leads(call.opener.core)
    comma, between = p.optional("," + p.pad()), calls.between.spaced
    if has_token(call.close.whole):
        closed = call.close.core
    else:
        closed = comma + p.sequence(*(closer + p.pad() for closer in closers))
    another = between + call.opener.core
    next_is_marked = calls.between or all(openers)
    return {
        CLOSER: [lead for closer in closers for lead in leads(closer) if lead],
        NEXT: [between + p.choice(*(lead or p.eps() for lead in openers))] if next_is_marked else [],
        MARKUP: [*filter(None, leads(calls.opening) + openers)] if calls.marked else [],
        ENVELOPE: [*call.own_keys],
        ONWARD: closers,
        LIKELY: [
            *(comma + closer for closer in closers),
            another,
            p.optional(";" + p.pad()) + call.opener.core,
        ],
        CERTAIN: [closed if has_token(closed) else closed + turn_end, another],
        CLOSED: [closed + turn_end] if closers else [],
        # A model that begins anew without the closer may have given the call up.
        FINISHED: [between + call.head] if next_is_marked and not call.close else [],
    }
