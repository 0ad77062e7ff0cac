"""The `peg-gbnf` command."""

import json
import os
import signal

import pytest

import chat_formats
import peg
from tests.support import turns
from tests.support.command import QWEN3, REPLY, run, start
from tests.support.turns import FORCED, TEMPLATE, TOOLS

FORMAT = chat_formats.get("qwen3")
MESSAGE = FORMAT.parser(TOOLS).parse(REPLY.read_text(), id_seed=7).to_openai()
HALF_A_CALL = 'Hm.<tool_call>\n{"name": "get_weather", "arguments": {"city": '


def saved(path, value, encoding="utf-8"):
    path.write_text(json.dumps(value, indent=1), encoding, newline="\r\n")
    return path


def test_explain_says_why_a_reply_is_refused(tmp_path):
    outcome = run("explain", *QWEN3, given=(HALF_A_CALL + "7}}").encode())
    assert outcome.status == 1
    assert outcome.output.startswith('line 2, column 47, in rule city-member: expected "\\"", found "7"\n')
    (tmp_path / "word.gbnf").write_text("root ::= [a-z]+\r\n")
    outcome = run("explain", "--grammar", tmp_path / "word.gbnf", given=b"yes")
    assert (outcome.status, outcome.output) == (0, "the grammar accepts the reply\n")
    schema = saved(tmp_path / "schema.json", {"properties": {"a": True, "b": True}})
    for flags, status in ([], 1), (["--any-order"], 0):
        assert run("explain", "--schema", schema, *flags, given=b'{"b": 1, "a": 2}\r\n').status == status


def grammar_text(*arguments, given=b""):
    outcome = run("grammar", *arguments, given=given)
    assert outcome.status == 0, outcome.notes
    return outcome.output


@pytest.mark.parametrize("reply", [[REPLY], ["-"], []])
def test_parse_prints_the_openai_message(reply):
    outcome = run("parse", *QWEN3, "--id-seed", 7, *reply, given=REPLY.read_bytes())
    assert (outcome.json(), outcome.notes) == (MESSAGE, [])
    turns.assert_calls_for_weather(MESSAGE)


@pytest.mark.parametrize("mode", [[], ["--stream"]])
@pytest.mark.parametrize(("end", "status"), [("", "truncated"), ("?} the rest", "malformed")])
def test_a_damaged_reply_is_visible_and_loses_nothing(mode, end, status):
    outcome = run("parse", *QWEN3, *mode, given=HALF_A_CALL + end)
    last = outcome.records()[-1] if mode else outcome.json()
    assert (last["status"], last.get("unparsed", ""), "error" in last) == (status, end, bool(end))
    assert last["unfinished_call"]["function"] == {"name": "get_weather", "arguments": '{"city": '}
    assert "tool_calls" not in last
    assert "Hm." in outcome.output
    assert outcome.notes == [f"peg-gbnf: warning: the reply is {status}"]


@pytest.mark.parametrize("mode", [[], ["--stream"]])
@pytest.mark.parametrize(
    ("flags", "name", "kind"),
    [([], "Get_Weather", "unknown-tool"), (["--mend"], "get_weather", "mended-name")],
)
def test_notes_are_printed_and_mending_is_on_request(mode, flags, name, kind):
    outcome = run(
        "parse", *QWEN3, *mode, *flags, given=REPLY.read_text().replace("get_weather", "Get_Weather", 1)
    )
    [note] = (outcome.records()[-1] if mode else outcome.json())["notes"]
    assert (note["kind"], note["call"], set(note)) == (kind, 0, {"kind", "call", "offset", "text"})
    assert f'"name": "{name}"' in outcome.output


def test_the_caller_may_know_that_a_reply_was_cut_off():
    assert run("parse", *QWEN3, "--truncated", given="Hi").json()["status"] == "truncated"


def test_a_reply_keeps_its_line_endings_but_not_a_byte_order_mark():
    assert run("parse", *QWEN3, given="\ufeffa\r\nb\rc\ufeff").json()["content"] == "a\r\nb\rc\ufeff"


def test_the_prompt_may_open_reasoning(tmp_path):
    (prompt := tmp_path / "prompt").write_bytes(b"<|im_start|>assistant\r\n<think>\r\n")
    message = run("parse", *QWEN3, "--prompt", prompt, given="Hm</think>Hi").json()
    assert (message["reasoning_content"], message["content"]) == ("Hm", "Hi")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    "tools",
    [TOOLS, TOOLS[0], {"model": "m", "messages": [], "tools": TOOLS}, {"functions": [TOOLS[0]["function"]]}],
)
def test_tools_as_people_save_them(tmp_path, tools, encoding):
    path = saved(tmp_path / "tools.json", tools, encoding)
    assert grammar_text("--format", "Qwen3", "--tools", path) == FORMAT.parser(TOOLS).grammar().text


@pytest.mark.parametrize(
    ("flags", "changes"),
    [
        ([], {}),
        (["--tool-choice", "none"], {"tool_choice": "none"}),
        (["--tool-choice", "get_weather"], {"tool_choice": FORCED}),
        (["--parallel-tool-calls"], {"parallel_tool_calls": True}),
    ],
)
def test_flags_win_over_a_whole_request(flags, changes):
    request = {"tools": TOOLS, "tool_choice": "required", "parallel_tool_calls": False}
    text = grammar_text("--format", "qwen3", "--tools", "-", *flags, given=json.dumps(request))
    assert text == FORMAT.parser(**request | changes).grammar().text


@pytest.mark.parametrize(
    "given",
    [
        turns.CAPITAL_FORMAT,
        turns.CAPITAL_FORMAT["json_schema"],
        turns.CAPITAL_SCHEMA,
        {"response_format": turns.CAPITAL_FORMAT},
    ],
)
def test_a_response_format_or_any_part_of_one(given):
    text = grammar_text("--format", "qwen3", "--response-format", "-", given=json.dumps(given))
    assert text == FORMAT.parser(response_format=turns.CAPITAL_FORMAT).grammar().text


def test_triggers_and_warnings_go_to_standard_error():
    lazy = run("grammar", *QWEN3, "--lazy")
    assert lazy.output == FORMAT.parser(TOOLS).grammar(lazy=True).text
    assert lazy.notes == ['peg-gbnf: trigger word: "<tool_call>"']
    schema = {"type": "array", "uniqueItems": True}
    grammar, outcome = (
        peg.Grammar.from_schema(schema),
        run("grammar", "--schema", "-", given=json.dumps(schema)),
    )
    (warning,) = grammar.warnings
    assert outcome == (0, grammar.text, [f"peg-gbnf: warning: {warning}"])


def test_an_exported_parser_serves_every_command():
    document = run("export", *QWEN3).output
    assert run("parse", "--parser", "-", "--id-seed", 7, REPLY, given=document).json() == MESSAGE
    assert grammar_text("--parser", "-", given=document) == grammar_text(*QWEN3)
    assert run("export", "--parser", "-", given=document).output == document
    assert run("check", "--parser", "-", "--samples", 5, given=document).status == 0


def test_parse_prints_the_tree_of_an_arena(tmp_path):
    p = peg.Builder()
    arena = p.build(p.tag("list", p.separated(p.tag("item", p.regex("[a-zé]+")), ",")) + p.end())
    (source := tmp_path / "list.json").write_bytes(arena.to_json())
    outcome = run("parse", "--parser", source, given="a,é".encode())
    assert (outcome.status, json.loads(outcome.output)) == (0, arena.parse("a,é").to_dict())
    outcome = run("parse", "--parser", source, given=b"a,1")
    assert (outcome.status, json.loads(outcome.output)["ok"]) == (1, False)
    assert 'column 3: expected /[a-zé]+/, found "1"' in outcome.notes[0]
    events = run("parse", "--stream", "--parser", source, given=b"a").output.splitlines()
    assert [*map(json.loads, events)][1:4] == [{"open": "item"}, {"text": "a"}, {"close": "item"}]


def test_check_prints_a_counter_example_of_an_arena():
    p = peg.Builder()
    arena = p.build(p.choice("a", "ab") + "c")
    assert run("check", "--parser", "-", given=arena.to_json()) == (1, f"{peg.check(arena)}\n", [])
    assert grammar_text("--parser", "-", given=arena.to_json()) == arena.grammar().text


def test_formats_lists_the_names():
    rows = [line.split() for line in run("formats").output.splitlines()]
    assert [row[0] for row in rows] == chat_formats.names()
    assert ["qwen3-coder", "qwen3_coder", "qwen3_xml"] in rows


def test_an_alias_names_a_format():
    assert run("export", "--format", "qwen3_xml").output == run("export", "--format", "qwen3-coder").output


def test_a_template_serves_every_command(tmp_path):
    (path := tmp_path / "saved.jinja").write_text(TEMPLATE.read_text(), "utf-8-sig", newline="\r\n")
    derived, source = chat_formats.from_template(TEMPLATE), ("--template", path, *QWEN3[2:])
    turns.assert_calls_for_weather(run("parse", *source, REPLY).json())
    turns.assert_calls_for_weather(
        run("parse", *source, "--jsonl", "--jobs", 2, given=json.dumps(REPLY.read_text())).json()
    )
    assert grammar_text(*source) == derived.parser(TOOLS).grammar().text
    assert run("export", *source).json() == json.loads(derived.parser(TOOLS).to_json())
    assert run("check", *source, "--samples", 5).status == 0
    assert (
        run("formats", "--template", "-", given=path.read_bytes()).output.strip()
        == derived.describe().strip()
    )


@pytest.mark.parametrize(
    ("arguments", "given", "cause"),
    [
        ("", "", "required: COMMAND"),
        ("parse", "", "one of the arguments --format --template --parser is required"),
        ("parse --format qwen33", "", "the nearest are qwen3"),
        ("parse --format qwen3 absent.txt", "", "absent.txt: No such file"),
        ("parse --format qwen3 .", "", ".: Is a directory"),
        ("parse --format qwen3", b"caf\xe9 au lait", r"not UTF-8: invalid continuation byte in b'caf\xe9"),
        ("parse --format qwen3 --tools -", "", "cannot hold both the tools and the reply"),
        ("parse --format qwen3 --jobs 2", "", "need --jsonl"),
        ("parse --format qwen3 --jsonl --jobs 0", "", "'0' is not a whole number"),
        ("parse --format qwen3 --jsonl --tool-choice required", '"a"\n"b"', "there are no tools"),
        (
            "parse --jsonl --parser - absent",
            '{"parsers": [{"type": "end"}], "rules": {}, "root": 0}',
            "holds an arena",
        ),
        ("grammar --format qwen3 --tools -", "[{]", "is not JSON: Expecting property name"),
        ("grammar --format qwen3 --tools -", '{"tool": []}', "must hold a list of tools"),
        ("grammar --format qwen3 --tools -", "[1]", "tools[0] must be an object"),
        ("grammar --format qwen3 --tool-choice absent", "", "'absent', which is not among the tools"),
        ("grammar --format qwen3 --response-format -", "[]", "must be a JSON Schema object"),
        pytest.param("grammar --schema -", "[" * 100_000, "nested too deeply", id="deep"),
        ("grammar --schema - --lazy", "{}", "--lazy does not go with --schema"),
        ("grammar --schema - --tool-choice none", "{}", "--tool-choice goes with --format or --template"),
        ("export --parser - --tools absent", "{}", "--tools goes with --format or --template"),
        ("export --parser -", "[]", "standard input: the document must be an object"),
        ("formats --template -", "\n{% if %}", "line 2"),
        ("formats --template absent.jinja", "", "absent.jinja"),
    ],
)
def test_an_error_is_one_line(arguments, given, cause):
    status, output, (line,) = run(*arguments.split(), given=given)
    assert (status, output) == (2, "")
    assert line.startswith("peg-gbnf: error: ")
    assert cause in line


@pytest.mark.parametrize("command", ["parse", "grammar", "export", "check", "formats"])
def test_help(command):
    with start(command, "--help") as process:
        assert b"--template FILE" in process.stdout.read()
    assert process.returncode == 0


def test_version():
    with start("--version") as process:
        assert process.stdout.read().startswith(b"peg-gbnf ")
    assert process.returncode == 0


def test_closed_standard_input_is_an_error():
    with start("parse", *QWEN3, preexec_fn=lambda: os.close(0)) as process:
        assert process.stderr.read() == b"peg-gbnf: error: standard input is closed\n"


def test_utf8_whatever_the_locale():
    environment = os.environ | {"LC_ALL": "C", "PYTHONIOENCODING": "ascii"}
    with start("parse", *QWEN3, "--jsonl", env=environment) as process:
        output, _ = process.communicate(r'"天気 \ud83d"'.encode())
    assert r'"天気 \ud83d"'.encode() in output


def send(process, data):
    process.stdin.write(data)
    process.stdin.flush()


def test_deltas_come_as_input_arrives_and_ctrl_c_is_quiet():
    def default_ctrl_c():  # A job in the background inherits SIGINT as ignored.
        signal.signal(signal.SIGINT, signal.default_int_handler)

    with start("parse", *QWEN3, "--stream", preexec_fn=default_ctrl_c) as process:
        for data, delta in [(b"<think>caf\xc3", "caf"), (b"\xa9", "é")]:
            send(process, data)
            assert json.loads(process.stdout.readline()) == {"reasoning_content": delta}
        process.send_signal(signal.SIGINT)
        assert (process.wait(), process.stderr.read()) == (130, b"")


@pytest.mark.parametrize("mode", [[], ["--stream"], ["--jsonl"], ["--jsonl", "--jobs", "2"]])
def test_a_closed_pipe_is_quiet(mode):
    with start("parse", *QWEN3, *mode) as process:
        process.stdout.close()
        assert process.communicate(b'"Hi"\n')[1] == b""
    assert process.returncode == 141


def test_diff_compares_gbnf_and_documents_with_a_status_for_ci(tmp_path, monkeypatch):
    def diff(old, new):
        (tmp_path / "old").write_text(old, encoding="utf-8-sig", newline="\r\n")
        return run("diff", tmp_path / "old", "-", given=new)

    document, required = (run("export", *QWEN3, "--tool-choice", it).output for it in ("auto", "required"))
    assert diff(document, grammar_text(*QWEN3)) == (0, "the grammars take the same texts\n", [])
    assert diff(document, required) == (1, 'gained: nothing\nlost: ""\n', [])
    status, _, [error] = diff("root ::= word\n", document)
    assert status == 2 and error.endswith("old: line 1, column 10: rule 'word' is not defined")
    monkeypatch.setattr(peg.limits, "DIFF_STEPS", 1000)
    status, output, _ = diff("root ::= [a-z]+\n", "root ::= [a-z]{1,1500}\n")
    assert status == 3 and output.count("not proved") == 2
