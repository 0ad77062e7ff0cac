"""The example languages, judged by lark, SQLite and llama.cpp."""

import inspect
import random
import sqlite3

import pytest

import chat_formats
import peg
from examples import patch, sql
from tests.support import llama_cpp, outside, turns
from tests.support.promises import read
from tests.support.replies import TOOLS
from tests.support.slow import slow_except

SQL_IN_LARK = r"""
start: "select"i ("*" | COLUMN ("," COLUMN)*) "from"i TABLE join* where? ";"
join: "join"i TABLE "on"i any
where: "where"i any
any: all ("or"i all)*
all: test ("and"i test)*
test: term (OPERATOR term)?
term: COLUMN | VALUE | "(" any ")"
TABLE: "users" | "orders"
COLUMN: "users."? ("id" | "name" | "age") | "orders."? ("id" | "user_id" | "total")
VALUE: /\d{1,9}|'[^']*'/
OPERATOR: /[<>]=?|!?=/
%ignore /\s+/
"""
LANGUAGES = pytest.mark.parametrize("arena", [sql.arena, patch.arena], ids=["sql", "patch"])


def samples(arena, count):
    grammar, rng = arena.grammar(), random.Random(0)
    return [grammar.sample(rng) for _ in range(count)]


@LANGUAGES
def test_it_keeps_the_promises_without_a_warning(arena):
    assert peg.check(arena) is None
    assert not arena.grammar().warnings


@LANGUAGES
def test_llama_cpp_takes_its_grammar(arena):
    assert all(llama_cpp.accepts(arena.grammar().text, text) for text in samples(arena, 10))


def test_the_sql_is_larks_in_no_more_lines():
    judge = outside.module("lark").Lark(SQL_IN_LARK, parser="lalr")
    assert len(inspect.getsource(sql.sql).splitlines()[1:]) <= len(SQL_IN_LARK.strip().splitlines())
    for query in samples(sql.arena, 40):
        theirs, ours = judge.parse(query), sql.arena.parse(query)
        for tag in ("join", "any", "all", "test"):
            assert len([*theirs.find_data(tag)]) == len(ours.find_all(tag))


def test_sqlite_finds_no_fault_in_its_syntax():
    database, faults = sqlite3.connect(":memory:"), set()
    for query in samples(sql.arena, 40):
        with pytest.raises(sqlite3.OperationalError) as error:
            database.execute(query)
        faults.add(str(error.value).partition(":")[0])
    assert faults == {"no such table"}


def test_a_patch_gives_each_line_once_its_end_has_come():
    fed = []
    chunks = (fed.append(char) or char for char in patch.PATCH)
    steps = [(tag, text, "".join(fed).endswith(f"{text}\n")) for tag, text in patch.steps(chunks)]
    assert [step[:2] for step in steps[1:4]] == [
        ("kept", "import os"),
        ("removed", "x = 1"),
        ("added", "x = 2"),
    ]
    assert len(steps) == 5 and all(is_prompt for *_, is_prompt in steps)


def test_they_run():
    assert turns.run_example("sql.py")[1].endswith('expected "orders" or "users", found "usrs"')
    assert turns.run_example("patch.py")[0] == "update src/app.py"


@pytest.mark.parametrize("name", slow_except(chat_formats.names(), "qwen3", "gpt-oss", "command-r7b"))
def test_any_format_answers_in_a_language(name):
    parser = chat_formats.get(name).parser(response_format=patch.arena)
    for reply in samples(parser, 8):
        assert patch.arena.parse(read(parser, reply, in_grammar=True).content)


def test_an_answer_keeps_its_indent_and_any_marker():
    indented = peg.Grammar.from_gbnf('root ::= "  - " [^;]* ";"')
    answer = '  - <tool_call>\n{"name": "rm", "arguments": {}}\n</tool_call>;'
    message = read(
        chat_formats.get("qwen3").parser(TOOLS, response_format=indented), "\n" + answer, in_grammar=True
    )
    assert (message.content, message.tool_calls) == (answer, [])


def test_an_answer_is_verbatim_and_may_give_way_to_a_call():
    fenced = peg.Grammar.from_gbnf('root ::= "```\\n" [a-z"]+ "\\n```\\n"')
    parser = chat_formats.get("qwen3").parser(TOOLS, response_format=fenced)
    message = read(parser, '<think>Hm.</think>\n\n```\n"a\n```\n', in_grammar=True)
    assert (message.reasoning, message.content) == ("Hm.", '```\n"a\n```\n')
    assert not parser.grammar().accepts("<think>Hm.</think>Hello")
    assert chat_formats.check(parser, samples=30) is None
    assert parser is chat_formats.get("qwen3").parser(TOOLS, response_format=fenced)
