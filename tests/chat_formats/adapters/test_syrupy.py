"""The syrupy extension writes readable lines, and explains a grammar that has changed."""

import subprocess
import sys

import chat_formats
import peg
from chat_formats.adapters.syrupy import PegExtension
from tests.support import ROOT
from tests.support.replies import REPLIES, TOOLS

written = PegExtension().serialize

USERS_TEST = """
import pytest

import peg
from chat_formats.adapters.syrupy import PegExtension

@pytest.fixture
def snapshot(snapshot):
    return snapshot.use_extension(PegExtension)

def test_word(snapshot):
    assert {"any": ["other\\r\\nvalue"]} == snapshot
    p = peg.Builder()
    assert (arena := p.build(p.tag("a", "a"))) == snapshot
    assert arena.parse("a").find("a") == snapshot
    assert peg.Grammar.from_gbnf("root ::= %s\\r\\n") == snapshot
"""


def test_a_changed_grammar_first_says_what_it_gained_and_lost(tmp_path):
    def outcome(body, *flags):
        (tmp_path / "test_word.py").write_text(USERS_TEST % body)
        command = [
            sys.executable,
            "-B",
            "-m",
            "pytest",
            "--color=no",
            "--snapshot-no-colors",
            tmp_path,
            *flags,
        ]
        return subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)

    assert outcome("[a-z]+", "--snapshot-update").returncode == 0
    assert outcome("[a-z]+").returncode == 0
    lines = [line[1:].strip() for line in outcome("[a-z]{1,4}").stdout.splitlines() if line.startswith("E ")]
    assert lines[1:] == ["gained: nothing", 'lost: "aaaaa"', "- root ::= [a-z]+", "+ root ::= [a-z]{1,4}"]


def test_a_grammar_is_gbnf_with_its_triggers_and_warnings_as_comments():
    grammar = peg.Grammar('root ::= "a"\n', (peg.Trigger("word", "a\n"),), ("/x\nroot: not enforced",))
    assert written(grammar) == '# word trigger: "a\\n"\n# warning: /x\\nroot: not enforced\nroot ::= "a"\n'
    assert not peg.Grammar.from_gbnf(written(grammar)).diff(grammar)


def test_a_tree_has_a_line_for_each_node():
    p = peg.Builder()
    pair = p.build(p.tag("pair", p.tag("key", p.chars("[a-z]")) + "=" + p.tag("value", p.rest())))
    assert written(pair.parse("k=1\n\u2028")).splitlines() == [
        "matched: 0-5",
        "pair 0-5",
        '  key 0-1: "k"',
        '  value 2-5: "1\\n"',
        '             "\\u2028"',
    ]
    assert written(pair.parse("k=").find("value")) == 'value 2-2: ""\n'
    assert written(pair.parse("k", partial=True)).startswith("incomplete: ")
    assert written(pair.parse("k:")).startswith("error: line 1, column 2: expected ")


def test_a_message_shows_all_but_its_random_ids():
    call = '<tool_call>\n{"name": "forecast", "arguments": {"days": 2}}\n</tool_call>'
    message = chat_formats.get("qwen3").parser(TOOLS).parse(f"<think>A.\nB.</think>So:{call}{call[:-16]}")
    *fields, note = written(message).splitlines()
    assert fields == [
        "status: truncated",
        'reasoning: "A.\\n"',
        '           "B."',
        'content: "So:"',
        'call forecast: {"days": 2}',
        'unfinished call forecast: "{\\"days\\": "',
    ]
    assert note == f"note missing-argument: {message.notes[0]}"


def test_no_difference_of_grammars_is_shown_for_other_values():
    assert not any("gained" in line for line in PegExtension().diff_lines("status: complete\n", ""))


def test_a_changed_trigger_is_reported_although_the_texts_are_the_same():
    old, new = (written(peg.Grammar.from_gbnf('root ::= "<a>"', [word])) for word in ("<a>", "<b>"))
    report = [*PegExtension().diff_lines(new, old)]
    assert report[:2] == ["the grammars take the same texts", "the triggers have changed"]


def test_a_message_inside_another_value_has_no_ids_either():
    parser = chat_formats.get("qwen3").parser(TOOLS)
    first, second = (written({"turns": [parser.parse(REPLIES["qwen3"])]}) for _ in range(2))
    assert first == second and "call forecast: " in first
