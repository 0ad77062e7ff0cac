"""A patch format that streams line by line: an editor applies one line while the model writes the next."""

from collections.abc import Iterable, Iterator

import peg

p = peg.Builder()
path = p.tag("path", p.label("a path", p.regex(r"[\w.-]+(/[\w.-]+)*"))) + "\n"
line = p.tag("line", p.chars(r"[^\n]", 0)) + "\n"
added, removed, kept = p.tag("added", "+" + line), p.tag("removed", "-" + line), p.tag("kept", " " + line)
hunk = p.rule("hunk", p.tag("hunk", "@@\n" + p.one_or_more(added | removed | kept)))
change = p.choice(
    p.tag("add", "Add: " + path + p.zero_or_more(added)),
    p.tag("update", "Update: " + path + p.one_or_more(hunk)),
    p.tag("delete", "Delete: " + path),
)
arena = p.build("*** Begin\n" + p.one_or_more(change) + "*** End\n" + p.end())

PATCH = "*** Begin\nUpdate: src/app.py\n@@\n import os\n-x = 1\n+x = 2\nDelete: old.py\n*** End\n"


def steps(chunks: Iterable[str]) -> Iterator[tuple[str, str]]:
    """Each path and line with the tag around it, as soon as it is whole."""
    stream, tags, text = arena.stream(), [], ""
    for chunk in chunks:
        for event in stream.feed(chunk):
            match event:
                case peg.Open(tag):
                    tags, text = [*tags, tag], ""
                case peg.Text(piece):
                    text += piece
                case peg.Close(tag):
                    tags.pop()
                    if tag in ("path", "line"):
                        yield tags[-1], text
    stream.finish()
    if stream.error:
        raise ValueError(stream.error)


if __name__ == "__main__":
    for step in steps(PATCH):
        print(*step)
