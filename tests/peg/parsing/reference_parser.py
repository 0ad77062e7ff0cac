"""What each kind of node means, as a plain recursive parser that shares no code with the machine."""

import re

from peg.definition import nodes as n

_ESCAPE = re.compile(r'\\(["\\/bfnrt]|u[0-9a-fA-F]{4})')


class TooMuchWork(Exception):
    pass


def reference_parse(arena, text):
    """The end of the match and its tags as `(tag, start, end, children)`, or `None`."""
    return _Reference(arena.definition, text).match(arena.definition.root, 0, looking=False)


def outline(nodes):
    """A result's tree, in the same shape."""
    return [(node.tag, node.start, node.end, outline(node.children)) for node in nodes]


class _Reference:
    def __init__(self, definition, text):
        self.definition = definition
        self.text = text
        self.cuts = 0
        self.steps = 0

    def match(self, index, at, looking):
        self.steps += 1
        if self.steps > 20_000:
            raise TooMuchWork
        match node := self.definition.nodes[index]:
            case n.Sequence(children):
                return self.sequence(children, at, looking)
            case n.Choice(children):
                cuts = self.cuts
                for child in children:
                    if (found := self.match(child, at, looking)) or self.cuts > cuts:
                        return found
                return None
            case n.Repetition():
                return self.repetition(node, at, looking)
            case n.AnyOrder():
                return self.any_order(node, at, looking)
            case n.And(child) | n.Not(child):
                return (at, []) if bool(self.match(child, at, True)) == isinstance(node, n.And) else None
            case n.Tag(tag, child):
                found = self.match(child, at, looking)
                return found and (found[0], [(tag, at, *found)])
            case n.Cut():
                self.cuts += not looking
                return at, []
            case n.Ref(name):
                return self.match(self.definition.rules[name], at, looking)
            case n.Only(side="grammar"):
                return None
            case n.Rule() | n.Label() | n.Atomic() | n.Schema() | n.Gbnf() | n.Ac() | n.Only():
                return self.match(node.child, at, looking)
        end = self.terminal(node, at)
        return None if end is None else (end, [])

    def sequence(self, children, at, looking):
        tags = []
        for child in children:
            if not (found := self.match(child, at, looking)):
                return None
            at, tags = found[0], tags + found[1]
        return at, tags

    def repetition(self, node, at, looking):
        tags, count = [], 0
        while count != node.max_count:
            cuts = self.cuts
            if not (found := self.match(node.child, at, looking)):
                return None if count < node.min_count or self.cuts > cuts else (at, tags)
            at, tags, count = found[0], tags + found[1], count + 1
        return at, tags

    def any_order(self, node, at, looking):
        (separator, *items), tags = node.children, []
        left = [*range(len(items))]
        while left:
            cuts, found = self.cuts, None
            between = self.match(separator, at, looking) if len(left) < len(items) else (at, [])
            for place in left if between else ():
                before = self.cuts
                if (found := self.match(items[place], between[0], looking)) or self.cuts > before:
                    break
            if not found:
                return None if left[0] < node.required or self.cuts > cuts else (at, tags)
            left.remove(place)
            at, tags = found[0], tags + between[1] + found[1]
        return at, tags

    def terminal(self, node, at):
        text = self.text
        match node:
            case n.Epsilon():
                return at
            case n.Start():
                return at if at == 0 else None
            case n.End():
                return at if at == len(text) else None
            case n.Any():
                return at + 1 if at < len(text) else None
            case n.Literal(word) | n.Token(word):
                return at + len(word) if text.startswith(word, at) else None
            case n.Space():
                return len(text) - len(text[at:].lstrip(" \t\n\r\v\f"))
            case n.Chars():
                return self.run(node, at)
            case n.Regex(pattern, exclude):
                ends = [end for end in range(at, len(text) + 1) if re.fullmatch(pattern, text[at:end])]
                return ends[-1] if ends and text[at : ends[-1]] not in exclude else None
            case n.String():
                return self.string(node, at)
            case n.Until():
                return self.until(node, at)
        raise AssertionError(node)

    def run(self, node, at):
        count = 0
        for char in self.text[at:][: node.max_count]:
            if any(low <= ord(char) <= high for low, high in node.ranges) == node.negated:
                break
            count += 1
        return at + count if count >= node.min_count else None

    def string(self, node, at):
        while (char := self.text[at : at + 1]) not in ("", node.delimiter):
            if self.text.startswith("\\" + node.delimiter, at):
                at += 2
            elif escape := _ESCAPE.match(self.text, at):
                at = escape.end()
            elif char == "\\" or (char < " " and not node.control_characters):
                break
            else:
                at += 1
        return at

    def until(self, node, at):
        for end in range(at, len(self.text)):
            matches = node.child is not None and self.match(node.child, end, True)
            if matches or self.text.startswith(node.delimiters, end):
                return at + len(self.text[at:end].rstrip(node.padding))
        return len(self.text)
