"""Documents that are small and would expand. Each must be refused, or be used within the limits."""

import json

import peg


def document(*nodes, **more):
    """The last node is the root."""
    rules = {node["name"]: index for index, node in enumerate(nodes) if node["type"] == "rule"}
    return json.dumps({"version": 2, "parsers": nodes, "rules": rules, "root": len(nodes) - 1, **more})


def node(kind, **fields):
    return {"type": kind, **fields}


def literal(text):
    return node("literal", literal=text)


def sequence(*children):
    return node("sequence", children=children)


def choice(*children):
    return node("choice", children=children)


def until(*delimiters, **child):
    return node("until", delimiters=delimiters, **child)


def chars(*spans):
    ranges = [{"start": low, "end": high} for low, high in spans]
    return node("chars", pattern="", ranges=ranges, negated=False, min_count=1, max_count=1)


def shared(*nodes, **more):
    """The last node, 20,000 times in a row."""
    return document(*nodes, sequence(*[len(nodes) - 1] * 20_000), **more)


def options(nodes, each, count=1_000):
    """A choice of `each(number)`, which may refer to the nodes."""
    return document(*nodes, *map(each, range(count)), choice(*range(len(nodes), len(nodes) + count)))


def table(count, name="t"):
    rows = {f"{name}{number}": {} for number in range(count)}
    return {"rows": rows, "written": [*rows]}


def hard_pattern(number):
    return f"(a|b)*a(a|b){{11}}{number}"


A, LONG = literal("a"), literal("a" * 200_000)
WORDS = [f"w{number * 7919}" for number in range(1_000)]

HOSTILE_DOCUMENTS = {
    "literal": lambda: shared(LONG),
    "literal in a choice": lambda: document(LONG, A, sequence(1, 0), choice(*[2] * 20_000)),
    "literal in a rule": lambda: shared(LONG, node("rule", name="r", child=0), node("ref", name="r")),
    "literal that doubles": lambda: document(LONG, *(sequence(level, level) for level in range(40))),
    "token": lambda: shared(node("token", text="a" * 200_000)),
    "class": lambda: shared(chars(*[(97 + 2 * number,) * 2 for number in range(5_000)])),
    "wide class": lambda: options([chars((97, 0xFFF0)), sequence(*[0] * 200)], lambda _: sequence(1, 0)),
    "first characters": lambda: options([], lambda number: literal(chr(0x10000 + 2 * number)), 60_000),
    "short parts": lambda: options([A, sequence(*[0] * 240)], lambda _: sequence(1, 0), 5_000),
    "wide choice": lambda: document(literal("ab"), choice(*[0] * 30_000)),
    "words": lambda: shared(node("regex", pattern="|".join(WORDS))),
    "excluded words": lambda: shared(node("regex", pattern="[a-z0-9]+", exclude=WORDS[:300])),
    "hard regexes": lambda: options([], lambda number: node("regex", pattern=hard_pattern(number))),
    "schema": lambda: shared(A, node("schema", child=0, name="s", schema={"enum": WORDS * 10})),
    "hard schemas": lambda: options(
        [A], lambda n: node("schema", child=0, name="s", schema={"pattern": f"^{hard_pattern(n)}$"})
    ),
    "gbnf": lambda: shared(A, node("gbnf", child=0, grammar="[ab] " * 20_000)),
    "gbnf warnings": lambda: shared(A, node("gbnf", child=0, grammar='root ::= "a"', warnings=WORDS * 20)),
    "delimiters": lambda: document(until(*("a" * length + "b" for length in range(1_500)))),
    "fewer delimiters": lambda: document(until(*("a" * length + "b" for length in range(250)))),
    "long delimiter": lambda: document(until("a" * 30_000 + "b")),
    "literal in a delimiter": lambda: document(LONG, sequence(*[0] * 2_000), until(child=1)),
    "shared search": lambda: shared(until(*WORDS[:200])),
    "shared delimiter": lambda: options([literal("b" * 20_000)], lambda n: until(str(n), child=0)),
    "hard delimiters": lambda: options(
        [A, chars((97, 98)), sequence(0, *[1] * 12)], lambda number: until(str(number), child=2)
    ),
    "lookaheads": lambda: options(
        [A, choice(*[0] * 4_000), node("any"), *(sequence(1, 0) for _ in range(1_000))]
        + [node("not", child=3 + number) for number in range(1_000)],
        lambda number: sequence(1_003 + number, 2),
    ),
    "rows in rows": lambda: document(
        A, node("key", child=0), node("each", child=1), node("each", child=2), table=table(5_000)
    ),
    "wide rows": lambda: document(
        A, node("key", child=0), sequence(*[1] * 20_000), node("each", child=2), table=table(5_000)
    ),
    "long row names": lambda: document(
        A, node("key", child=0), sequence(*[1] * 20_000), node("each", child=2), table=table(1, "n" * 100_000)
    ),
}


def use(text):
    """Load a document, and do all that can be done with it. Only a limit may stop that."""
    try:
        arena = peg.Arena.from_json(text)
        for given in ("aab", "a" * 20_000):
            arena.parse(given)
            stream = arena.stream()
            stream.feed(given)
            stream.finish()
        arena.grammar()
    except peg.errors.LimitError as error:
        return str(error)
    return None
