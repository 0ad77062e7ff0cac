"""The tools of a request share one budget."""

import json

import pytest

import chat_formats
from peg import limits
from peg.schema.typing.tool_schemas import ToolSchemas
from tests.support.capped import run_capped
from tests.support.forty_tools import FORTY
from tests.support.hostile_schemas import record, ref, wide

FREE = "take too many steps to compile, so any arguments are allowed"


def tools_of(schemas):
    return [{"name": f"t{number}", "parameters": schema} for number, schema in enumerate(schemas)]


def hard_tools(count, length):
    patterns = (f"^(a|b)*a(a|b){{{length}}}{number}$" for number in range(count))
    return tools_of(record(a={"type": "string", "pattern": pattern}) for pattern in patterns)


@pytest.fixture
def small_budget(monkeypatch):
    monkeypatch.setattr(limits, "REQUEST_STEPS", 20_000)


@pytest.mark.usefixtures("small_budget")
@pytest.mark.parametrize("name", ["qwen3", "qwen3-coder", "gemma4"])
def test_tools_past_the_budget_are_named_and_caches_change_nothing(name):
    arena = chat_formats.get(name).parser(hard_tools(30, 6)).arena
    first, again = arena.grammar(), arena.grammar()
    free = [warning.partition(":")[0] for warning in first.warnings if warning.endswith(FREE)]
    assert 0 < len(free) < 30
    assert free == [f"t{number}" for number in range(30 - len(free), 30)]
    assert (first.text, first.warnings) == (again.text, again.warnings)


@pytest.mark.usefixtures("small_budget")
def test_the_first_tools_and_the_answer_stay_exact():
    answer = {"type": "json_schema", "json_schema": {"schema": record(n={"type": "integer"})}}
    grammar = chat_formats.get("hermes").parser(hard_tools(30, 6), response_format=answer).grammar()

    def takes_anything(name):
        call = json.dumps({"name": name, "arguments": {"other": 1}})
        return grammar.accepts(f"<tool_call>\n{call}\n</tool_call>")

    assert (takes_anything("t0"), takes_anything("t29")) == (False, True)
    assert (grammar.accepts('{"n": 1}'), grammar.accepts('{"n": ""}')) == (True, False)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["qwen3", "qwen3-coder"])
def test_a_hundred_hard_tools_end(name):
    run_capped(f"import chat_formats; chat_formats.get({name!r}).parser({hard_tools(100, 20)}).grammar()")


@pytest.mark.slow
@pytest.mark.parametrize("name", ["qwen3", "qwen3-coder"])
def test_five_hundred_ordinary_tools_stay_exact(name):
    schemas = [tool["function"]["parameters"] for tool in FORTY]
    tools = tools_of({**schemas[number % 40], "title": str(number)} for number in range(500))
    assert not chat_formats.get(name).parser(tools).grammar().warnings


@pytest.mark.parametrize("constant", [int, "v{}".format])
def test_many_constants_in_tags(constant):
    tools = tools_of([record(a={"oneOf": [{"const": constant(number)} for number in range(2_000)]})])
    assert not chat_formats.get("qwen3-coder").parser(tools).grammar().warnings


def test_tools_share_the_steps_for_typing():
    costly = wide(100, lambda _: ref("e")) | {"$defs": {"e": {"enum": [*range(500)]}}}
    rows = {f"t{number}": costly for number in range(200)} | {"plain": record(k0={"type": "integer"})}
    alone, crowded = ToolSchemas({"t0": costly}, ()), ToolSchemas(rows, ())
    assert "anything" not in alone.look_up("t0").look_up("k99").labels
    assert "anything" in crowded.look_up("t0").look_up("k99").labels
    assert "anything" not in crowded.look_up("plain").look_up("k0").labels
