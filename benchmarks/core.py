"""A JSON grammar beside pe's pure-Python engines, and the time to import."""

import importlib.util
import json
import os
import subprocess
import sys

import peg
from benchmarks.timing import race

PE_GRAMMAR = r"""
Start  <- WS Value WS !.
Value  <- Object / Array / String / Number / "true" / "false" / "null"
Object <- "{" WS (Member WS ("," WS Member WS)*)? "}"
Member <- String WS ":" WS Value
Array  <- "[" WS (Value WS ("," WS Value WS)*)? "]"
String <- ["] (!["\\] . / "\\" .)* ["]
Number <- "-"? ("0" / [1-9] [0-9]*) ("." [0-9]+)? ([eE] [-+]? [0-9]+)?
WS     <- [ \t\n\r]*
"""


def same_grammar():
    p = peg.Builder()
    space, value, digits = p.chars(r"[ \t\n\r]", 0), p.ref("value"), p.chars("[0-9]")
    string = p.rule("string", '"' + p.zero_or_more(p.chars(r'[^"\\]') | "\\" + p.any()) + '"')
    whole = p.optional("-") + ("0" | p.chars("[1-9]", 1, 1) + p.chars("[0-9]", 0))
    exponent = p.chars("[eE]", 1, 1) + p.chars("[-+]", 0, 1) + digits
    number = p.rule("number", whole + p.optional("." + digits) + p.optional(exponent))

    def listed(name, opener, item, closer):
        items = item + space + p.zero_or_more("," + space + item + space)
        return p.rule(name, opener + space + p.optional(items) + closer)

    member = string + space + ":" + space + value
    containers = listed("object", "{", member, "}") | listed("array", "[", value, "]")
    p.rule("value", containers | string | number | "true" | "false" | "null")
    return p.build(space + value + space + p.end())


def document(size=100_000):
    def record(number):
        place = {"lat": 59.9 + number / 7, "lon": -10.75, "tags": ["port", 'the "old" town', None]}
        return {"id": number, "name": f"Harbour {number}", "open": number % 2 == 0, "place": place}

    return json.dumps([record(number) for number in range(size // len(json.dumps(record(500))))])


def json_grammar():
    import pe

    text, arena = document(), same_grammar()
    parsers = {"peg-gbnf": lambda _: arena.parse(text)}
    for engine in ("packrat", "machine-python"):
        compiled = pe.compile(PE_GRAMMAR, parser=engine, ignore=None, flags=pe.OPTIMIZE)
        parsers[f"pe {engine}"] = lambda _, compiled=compiled: compiled.match(text)
    assert all(parse(None) for parse in parsers.values())
    costs = race({name: (lambda: None, parse) for name, parse in parsers.items()})
    return "100 KB of JSON: " + ", ".join(f"{name} {1e3 * cost:.1f} ms" for name, cost in costs.items()) + "."


def import_seconds(modules):
    program = (
        f"import time; start = time.process_time(); import {modules}; print(time.process_time() - start)"
    )
    with_bytecode = {**os.environ, "PYTHONDONTWRITEBYTECODE": ""}  # As in an installed package.
    return float(subprocess.check_output([sys.executable, "-c", program], env=with_bytecode))


def imports():
    contestants = ("chat_formats", "attrs, regex, orjson")
    ours, theirs = map(min, zip(*([*map(import_seconds, contestants)] for _ in range(9)), strict=True))
    return f"Import: {1e3 * ours:.0f} ms, {ours / theirs:.1f} times attrs, regex and orjson."


def notes():
    return [*([json_grammar()] if importlib.util.find_spec("pe") else []), imports()]


if __name__ == "__main__":
    print(*notes(), sep="\n")
