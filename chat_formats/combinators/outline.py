"""What follows from a format alone, whatever the request."""

import re
from collections import defaultdict
from collections.abc import Callable

from chat_formats.combinators.builder import ChatBuilder, Reply
from chat_formats.combinators.markers import has_token, leads, walk
from chat_formats.combinators.tags import CERTAIN, CLOSED, CLOSER, FINISHED, LIKELY, MARKUP, NEXT, ONWARD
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
        for name in names if opener in names or search("".join(names)) else ():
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


def define_surroundings(p: ChatBuilder, reply: Reply, stop: Parser) -> None:
    """The rules by which arguments know what stands around them."""
    gap, comma, turn_end = p.pad(), p.optional("," + p.pad()), stop | p.end()
    rules: dict[str, list[Parser]] = defaultdict(list, {CLOSER: [], NEXT: [], CERTAIN: []})
    for calls in reply.calls:
        for call in calls.spellings:
            pieces, openers = [*call.close.closers, *calls.close.closers], leads(call.opener.core)
            closed = (
                call.close.core
                if has_token(call.close.whole)
                else comma + p.sequence(*(x + gap for x in pieces))
            )
            another = calls.between.spaced + call.opener.core
            rules[CLOSER] += [lead for piece in pieces for lead in leads(piece) if lead]
            if calls.between or all(openers):
                rules[NEXT].append(calls.between.spaced + p.choice(*(lead or p.eps() for lead in openers)))
            rules[MARKUP] += filter(None, leads(calls.opening) + openers if calls.marked else ())
            rules[ONWARD] += pieces
            rules[LIKELY] += [*(comma + piece for piece in pieces), another]
            rules[CERTAIN] += [closed if has_token(closed) else closed + turn_end, another]
            rules[CLOSED] += [closed + turn_end] * bool(pieces)
            rules[FINISHED] += [calls.between.spaced + call.head] * bool(calls.between or all(openers))
    rules[ONWARD] += [p.ref(NEXT), turn_end]
    rules[MARKUP].append(p.ref(CLOSER))
    rules[LIKELY].append(turn_end)
    ends = [
        lead
        for marker in (reply.between, reply.end)
        for lead in leads(marker.core)
        if lead and has_token(lead)
    ]
    rules[CLOSED] += [p.ref(CLOSER), stop, *ends]
    rules[FINISHED].append(p.ref(CLOSED))
    for name, options in rules.items():
        p.rule(name, p.choice(*{option.node: option for option in options}.values()))
