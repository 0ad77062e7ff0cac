"""`docs/documents.md` explains all that documents hold, and names nothing that they do not."""

import json
import re
from functools import cache
from typing import get_args

import attrs
import pytest

import chat_formats
import peg
from chat_formats.reading import mapper
from chat_formats.syntax import NAME, Calls, NamedCall, Syntax
from peg import dialect
from peg.definition import nodes
from peg.schema import type_names
from tests.support import ROOT, outside, turns
from tests.support.replies import TOOLS
from tests.support.slow import slow_except

PAGE = (ROOT / "docs" / "documents.md").read_text(encoding="utf-8")
LANGUAGE = peg.Grammar.from_gbnf('root ::= "yes" | "no"')
RECORDS = {
    "schema": nodes.Schema,
    "dialect": dialect.Dialect,
    "quote": dialect.Quote,
    "arguments": dialect.Arguments,
    "raw value": dialect.RawValue,
}


def rows(heading):
    """The rows of every table whose first column has this heading. Each must explain something."""
    tables = re.findall(rf"^\| {heading} \|.*\n\|[-|]+\n((?:\|.*\n)+)", PAGE, re.MULTILINE)
    lines = "".join(tables).splitlines()
    found = [[cell.strip() for cell in re.split(r"(?<!\\)\|", line)[1:-1]] for line in lines]
    assert found and all(row[-1] for row in found)
    return found


def names_in(cell):
    return set(re.findall("`([^`]+)`", cell))


def explained(heading):
    return {name for row in rows(heading) for name in names_in(row[0])}


def held(documents):
    """What the documents hold, by the heading of the tables that must explain it."""
    arenas = [document["arena"] for document in documents]
    parsers = [node for arena in arenas for node in arena["parsers"]]
    return {
        "field of a chat parser": {field for document in documents for field in document},
        "field of an arena": {field for arena in arenas for field in arena},
        "field of a table": {field for arena in arenas for field in arena.get("table", ())},
        "tag": {node["tag"] for node in parsers if node["type"] == "tag"},
        "label": {node["label"] for node in parsers if node["type"] == "has"},
    }


def unexplained(parsers):
    found = held([json.loads(parser.to_json()) for parser in parsers])
    return {name for heading, names in found.items() for name in names - explained(heading)}


@cache
def held_by_all_formats():
    # A derived format has such a description if its template spaces a call without arguments otherwise.
    described = Syntax(calls=Calls(NamedCall(("<call>", NAME, " "), tail="</call>", empty="</call>")))
    formats = [*map(chat_formats.get, chat_formats.names()), chat_formats.ChatFormat("described", described)]
    parsers = [each.parser(TOOLS, mend=mend) for each in formats for mend in (False, True)]
    parsers.append(formats[0].parser(response_format=LANGUAGE))
    frozen = [json.loads(path.read_bytes())["document"] for path in (ROOT / "tests/frozen").glob("chat-*")]
    return held([*(json.loads(parser.to_json()) for parser in parsers), *frozen])


@pytest.mark.parametrize("heading", held([]))
def test_it_names_exactly_what_documents_hold(heading):
    assert explained(heading) == held_by_all_formats()[heading]


@pytest.mark.parametrize("name", slow_except(chat_formats.names(), "qwen3.5", "gpt-oss"))
def test_no_request_brings_anything_else(name):
    choices = ["none", "required", {"type": "function", "function": {"name": "clock"}}]
    requests = [
        *({"tool_choice": choice} for choice in choices),
        *({"response_format": answer} for answer in (turns.CAPITAL_FORMAT, LANGUAGE)),
        *({"start": start} for start in chat_formats.Start),
        {"parallel_tool_calls": False},
        {"tools": None},
    ]
    options = [{"tools": TOOLS, "mend": mend} | request for request in requests for mend in (False, True)]
    assert unexplained(chat_formats.get(name).parser(**each) for each in options) == set()


@pytest.mark.slow
def test_no_derived_format_brings_anything_else():
    paths = outside.data_folder().rglob("*.jinja")
    formats = [chat_formats.from_template(path.read_text(encoding="utf-8")) for path in paths]
    parsers = [each.parser(TOOLS, mend=mend) for each in formats if each.has_calls for mend in (False, True)]
    assert parsers and unexplained(parsers) == set()


def test_it_explains_each_tag_that_has_a_meaning():
    """A format of one's own may use any of them, and any kind of note."""
    meaningful = {*mapper._IN_MARKUP, *mapper._IN_WORD, *mapper._IN_JSON}
    assert {tag for tag in meaningful if not tag.startswith(("note:", "repair:"))} <= explained("tag")


def test_it_names_exactly_the_kinds_of_node_and_their_fields():
    named = {
        kind: (names_in(fields.partition("[")[0]), names_in(fields.partition("[")[2]))
        for kinds, fields, _ in rows("`type`")
        for kind in names_in(kinds)
    }
    assert named == {
        kind.__name__.lower(): (
            {field.name for field in attrs.fields(kind) if field.default is attrs.NOTHING},
            {field.name for field in attrs.fields(kind) if field.default is not attrs.NOTHING},
        )
        for kind in get_args(nodes.Node)
    }


@pytest.mark.parametrize("record", RECORDS)
def test_it_names_exactly_the_fields_for_grammars(record):
    named = {name for owner, fields, _ in rows("record") if owner == record for name in names_in(fields)}
    assert named == attrs.fields_dict(RECORDS[record]).keys() - {"child"}


def test_it_lists_the_other_names_of_types():
    listed = {kind: names.replace(",", "") for kind, names in rows("means") if "`" not in names}
    assert listed == type_names._OTHER_NAMES | {"anything": " ".join(type_names._ANYTHING)}


def test_the_small_document_reads_as_the_page_says():
    document = PAGE.partition("```json")[2].partition("```")[0]
    message = chat_formats.ChatParser.from_json(document).parse("Rain?</think>No.")
    assert (message.reasoning, message.content) == ("Rain?", "No.")
