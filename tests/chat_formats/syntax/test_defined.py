"""The `syntax` of a defined format is a view, which can be edited and borrowed from."""

import pickle
import subprocess
import sys

import pytest
from attrs import evolve

import chat_formats
import peg
from chat_formats import ChatFormat, define
from chat_formats.syntax import Reasoning, Syntax
from tests.support import ROOT
from tests.support.promises import calls_of, read
from tests.support.replies import REPLIES, TOOLS

CALL = ("forecast", {"city": "Oslo", "days": 3})


def thinks(p):
    return p.reply(reasoning=p.span(p.token("<hm>") | p.parse_only("<hmm>"), p.token("</hm>")))


def test_the_calls_of_a_named_format_go_into_a_description():
    syntax = evolve(chat_formats.get("qwen3-coder").syntax, reasoning=Reasoning("<hm>", "</hm>"))
    chat_format = pickle.loads(pickle.dumps(ChatFormat("mine", syntax)))
    message = read(chat_format.parser(TOOLS), "<hm>So.</hm>" + REPLIES["qwen3-coder"], in_grammar=True)
    assert (message.reasoning, calls_of(message)) == ("So.", [CALL])


@pytest.mark.parametrize("name", ["gpt-oss", "muse", "command-r7b", "kimi-k3"])
def test_an_unedited_view_gives_the_same_parser(name):
    named = chat_formats.get(name)
    assert evolve(named, syntax=named.syntax).parser(TOOLS).to_json() == named.parser(TOOLS).to_json()


def test_an_edited_view_keeps_the_other_spellings_of_its_unedited_parts():
    view = define("thinks")(thinks).syntax
    assert view.reasoning == Reasoning("<hm>", "</hm>")
    parser = ChatFormat("mine", evolve(view, padding=8)).parser()
    assert read(parser, "<hmm>So.</hm>Yes.").reasoning == "So."


def test_a_format_may_be_given_another_syntax():
    named = chat_formats.get("hermes")
    edited = evolve(named, syntax=Syntax(named.syntax.calls, Reasoning("<plan>", "</plan>")))
    message = read(edited.parser(TOOLS), "<plan>So.</plan>" + REPLIES["hermes"], in_grammar=True)
    assert (message.reasoning, calls_of(message), edited.stop) == ("So.", [CALL], named.stop)


def test_defined_formats_pickle_to_another_process():
    formats = [chat_formats.get("gpt-oss"), define("thinks")(thinks)]  # With `@define`, and without.
    program = (
        "import pickle, sys;print(*(each.parser().to_json().hex() for each in pickle.load(sys.stdin.buffer)))"
    )
    output = subprocess.check_output([sys.executable, "-c", program], input=pickle.dumps(formats), cwd=ROOT)
    assert output.decode().split() == [each.parser().to_json().hex() for each in formats]


def test_define_without_a_name_says_what_to_write():
    with pytest.raises(peg.DefinitionError, match=r'write @define\("my-format"\)'):
        define(thinks)
