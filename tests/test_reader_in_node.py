"""`examples/reader.mjs` gives the parser's messages from its document alone, or an error."""

import json
import random
import runpy
import shutil
import subprocess
from collections import defaultdict
from functools import cache

import pytest

import chat_formats
from chat_formats.models import MODULES
from tests.support import ROOT, outside, turns
from tests.support.awkward_tools import AWKWARD, INTEGER, STRING, tool
from tests.support.replies import REPLIES, TOOLS
from tests.support.slow import slow_except

READER = turns.EXAMPLES / "reader.mjs"
MANY_REPLIES = f"""
import {{ createInterface }} from "node:readline";
import {{ read }} from "{READER.as_uri()}";

for await (const line of createInterface({{ input: process.stdin }})) {{
  const [text, replies] = JSON.parse(line), document = JSON.parse(text);
  for (const reply of replies) {{
    try {{
      console.log(JSON.stringify(read(document, reply)));
    }} catch (error) {{
      console.log(JSON.stringify(String(error)));
    }}
  }}
}}
"""
GENERATED = "generated-"
CASE_FILES = [
    "template-cases.jsonl",
    "second/template-cases.jsonl",
    "field-cases.jsonl",
    "next/field-cases.jsonl",
    "next/format-cases.jsonl",
    "real/cases.jsonl",
]


def with_schema(name, schema):
    return {"type": "function", "function": {"name": name, "parameters": schema}}


def branch(kind, code):
    return {"type": "object", "properties": {"kind": {"const": kind}, "code": code}, "required": ["kind"]}


PLACE = {"anyOf": [branch("zip", STRING), branch("id", INTEGER)]}
EITHER_KEY = [{"required": ["city"]}, {"required": ["days"]}]
COMBINED = [
    with_schema("locate", PLACE),
    tool("route", {"stops": {"type": "array", "items": PLACE, "maxItems": 3}}, ["stops"]),
    with_schema(
        "tree",
        {
            "$defs": {"size": {"enum": [1, 2.5]}},
            "allOf": [{"properties": {"size": {"$ref": "#/$defs/size"}, "child": {"$ref": "#"}}}],
            "properties": {"note": {"type": "str", "nullable": True}},
            "additionalProperties": {"type": "boolean"},
        },
    ),
    tool("odd", {"count": {"type": "number", "allOf": [INTEGER]}, "quoted": {"type": ["string", "number"]}}),
    tool("pair", {"at": {"type": "array", "prefixItems": [STRING, INTEGER], "items": {"type": "boolean"}}}),
]

in_both_modes = pytest.mark.parametrize("mend", [False, True], ids=["plain", "mending"])
in_all_formats = pytest.mark.parametrize("name", slow_except(REPLIES, "qwen3", "pythonic", "minimax-m3"))


def node(*arguments, given=""):
    program = shutil.which("node") or outside.unavailable("Node is not installed")
    return subprocess.run([program, *arguments], input=given.encode(), capture_output=True, timeout=600)


def comparable(message):
    """The message as text, since Python holds `True`, `1` and `1.0` equal. A generated id becomes null."""
    for call in message.get("tool_calls", ()):
        call["id"] = None if (call["id"] or "").startswith(GENERATED) else call["id"]
        call["function"]["arguments"] = json.loads(call["function"]["arguments"])
    return json.dumps(message, sort_keys=True)


def refusals(jobs):
    """Reads each document's replies in one Node process, and gives the error for each that is refused.

    All the others must be complete, and have the message that Python gives.
    """
    lines = "".join(json.dumps([document.decode(), replies]) + "\n" for document, replies in jobs)
    done = node("--input-type=module", "--eval", MANY_REPLIES, given=lines)
    assert done.returncode == 0, done.stderr.decode()
    results, errors = map(json.loads, done.stdout.splitlines()), {}
    for document, replies in jobs:
        marking_ids = json.loads(document) | {"id_style": GENERATED + "{index}"}
        parser = chat_formats.ChatParser.from_json(json.dumps(marking_ids))
        for reply in replies:
            if isinstance(result := next(results), str):
                errors[reply] = result
                continue
            message = parser.parse(reply)
            assert (message.status, comparable(message.to_openai())) == ("complete", comparable(result)), (
                reply
            )
    return errors


def samples(parser, count):
    """Replies that the grammar writes, and that Python reads with the right types and without mending."""

    def is_sound(message):
        kinds = {note.kind for note in message.notes}
        is_off = kinds & {"wrong-type", "unmarked-call"} or any(kind.is_repair for kind in kinds)
        return message.status == "complete" and not is_off

    grammar, rng = parser.grammar(), random.Random(0)
    replies = [reply for _ in range(count) if is_sound(parser.parse(reply := grammar.sample(rng)))]
    assert replies
    return replies


@cache
def derived(folder, template):
    beside = folder / "templates" / template
    path = beside if beside.exists() else outside.data_folder() / "templates" / template
    return chat_formats.from_template(path.read_text(encoding="utf-8"))


def jobs_of(cases, folder, source, mend):
    """The replies of each parser. `source` is the field of a case that gives its format."""
    replies = defaultdict(list)
    for case in (case for case in cases if case.get(source)):
        if isinstance(tools := case["tools"], str):
            tools = json.loads((folder / "tools.json").read_bytes())[tools]
        chat_format = chat_formats.get(case[source]) if source == "format" else derived(folder, case[source])
        replies[chat_format.parser(tools, prompt=case["prompt"], mend=mend)].append(case["output"])
    return [(parser.to_json(), texts) for parser, texts in replies.items()]


def test_the_command_prints_the_message(tmp_path):
    parser, reply = chat_formats.get("qwen3").parser(turns.TOOLS), turns.EXAMPLES / "reply.txt"
    (document := tmp_path / "parser.json").write_bytes(parser.to_json())
    expected = parser.parse(reply.read_text(encoding="utf-8")).to_openai()
    expected["tool_calls"][0]["id"] = None
    assert json.loads(node(READER, document, reply).stdout) == expected

    (marked := tmp_path / "marked.txt").write_bytes(b"\xef\xbb\xbf" + reply.read_bytes())
    assert json.loads(node(READER, document, marked).stdout) == expected

    (cut := tmp_path / "cut.txt").write_bytes(reply.read_bytes()[:-20])
    for arguments in ([document, cut], [document], [turns.EXAMPLES / "tools.json", reply]):
        done = node(READER, *arguments)
        assert (done.returncode, done.stdout) == (1, b"") and b"Error: cannot read" in done.stderr


@pytest.mark.parametrize("mend", slow_except([False, True], False))
def test_it_reads_a_reply_in_every_format(mend):
    assert REPLIES.keys() == MODULES.keys()
    parsers = {name: chat_formats.get(name).parser(TOOLS, mend=mend) for name in REPLIES}
    assert refusals([(parser.to_json(), [REPLIES[name]]) for name, parser in parsers.items()]) == {}


def test_it_reads_the_documents_of_every_version():
    frozen = [json.loads(path.read_bytes()) for path in sorted((ROOT / "tests" / "frozen").glob("chat-*"))]
    errors = refusals([(json.dumps(each["document"]).encode(), [each["input"]]) for each in frozen])
    assert [error for error in errors.values() if "needs mending" not in error] == []


@in_both_modes
@pytest.mark.parametrize("source", slow_except(["format", "template"], "format"))
@pytest.mark.parametrize("file", slow_except(CASE_FILES, "field-cases.jsonl"))
def test_it_reads_each_canonical_case_and_misreads_no_other(file, source, mend):
    cases = outside.read_lines(path := outside.data_folder() / file)
    errors = refusals(jobs_of(cases, path.parent, source, mend))
    canonical = (case for case in cases if case.get("canonical") and case.get(source))
    assert {case["id"]: errors[case["output"]] for case in canonical if case["output"] in errors} == {}


@in_both_modes
@in_all_formats
def test_it_reads_what_the_grammar_writes(name, mend):
    chat_format = chat_formats.get(name)
    parsers = [
        chat_format.parser(AWKWARD, mend=mend),
        chat_format.parser(AWKWARD, "required", mend=mend),
        chat_format.parser(COMBINED, "required", mend=mend),
        chat_format.parser(TOOLS, response_format=turns.CAPITAL_FORMAT, mend=mend),
        chat_format.parser(TOOLS, "none", start="mid-content", mend=mend),
    ]
    assert refusals([(parser.to_json(), samples(parser, 10)) for parser in parsers]) == {}


@in_both_modes
@in_all_formats
def test_it_misreads_no_damaged_reply(name, mend):
    reply, rng = REPLIES[name], random.Random(name)
    places = [rng.randrange(len(reply)) for _ in range(30)]
    damaged = [
        *(reply[:place] for place in places),
        *(reply[:place] + reply[place + rng.randint(1, 12) :] for place in places),
        *(reply[:place] + rng.choice("\n \"',{}[]<>`\\") + reply[place:] for place in places),
        *(reply.replace("forecast", other) for other in ("Forecast", "functions.forecast", "constructor")),
        *(reply.replace("3", other) for other in ('"3"', "3.5", "03", "True", "[3,]")),
        *(reply.replace("days", other) for other in ("city", "__proto__")),
        reply * 2,
    ]
    assert refusals([(chat_formats.get(name).parser(TOOLS, mend=mend).to_json(), damaged)])


@in_both_modes
def test_a_value_whose_schema_allows_nothing_may_be_anything(mend):
    tools = [tool("forecast", {"city": STRING, "days": {"type": "boolean", "enum": ["True", "False"]}})]
    document = chat_formats.get("qwen3-coder").parser(tools, mend=mend).to_json()
    assert refusals([(document, [REPLIES["qwen3-coder"]])]) == {}


def test_it_reads_the_formats_of_the_examples():
    names = [runpy.run_path(path) for path in sorted((turns.EXAMPLES / "formats").glob("*.py"))]
    formats = [it for each in names for it in each.values() if isinstance(it, chat_formats.ChatFormat)]
    parsers = [chat_format.parser(AWKWARD, "required") for chat_format in formats]
    assert parsers and refusals([(parser.to_json(), samples(parser, 10)) for parser in parsers]) == {}


def test_the_other_arguments_decide_the_type_of_a_raw_value():
    call = (
        "<tool_call>\n<function=locate>\n<parameter=code>\n90210\n</parameter>\n{}</function>\n</tool_call>"
    )
    replies = [call.format(f"<parameter=kind>\n{kind}\n</parameter>\n") for kind in ("zip", "id", "other")]
    document = chat_formats.get("qwen3-coder").parser(COMBINED).to_json()
    assert [*refusals([(document, replies)])] == replies[2:]


@in_both_modes
@pytest.mark.parametrize(
    "schema",
    [
        None,
        {
            "properties": {
                "city": {"type": "STRING", "required": True},
                "days": {"type": "double", "enum": None},
            }
        },
        {"properties": {"city": STRING, "days": {"type": ["string", "integer"]}}, "anyOf": EITHER_KEY},
        {
            "$schema": "http://json-schema.org/draft-07/schema#",
            "definitions": {"a<b>": STRING},
            "properties": {"city": STRING, "days": {"$ref": "#/definitions/a%3Cb%3E", "type": "integer"}},
        },
    ],
    ids=["no tools", "loose keywords", "two readings", "draft 7"],
)
def test_it_types_values_as_python_does(schema, mend):
    document = chat_formats.get("qwen3-coder").parser(schema and [with_schema("forecast", schema)], mend=mend)
    assert refusals([(document.to_json(), [REPLIES["qwen3-coder"]])]) == {}
