"""The llama-server adapter, on written-out responses and against the real server."""

import asyncio
import contextlib
import json
import socket
import sqlite3
import subprocess
import time
from urllib.error import HTTPError
from urllib.request import ProxyHandler, Request, build_opener

import openai
import pytest

import chat_formats
import peg
from chat_formats.adapters import llama_server
from chat_formats.serve import create_app
from examples import sql
from tests.chat_formats.serve.asking import claude, gpt
from tests.support import clients, outside, real_model, turns
from tests.support.replies import REPLIES, TOOLS
from tests.support.slow import in_the_core
from tests.support.upstream import running

HERMES = chat_formats.get("hermes")
PROMPT = "<|im_start|>user\nWhat is the weather in Paris?<|im_end|>\n<|im_start|>assistant\n"
open_directly = build_opener(ProxyHandler({})).open


def events(text, **last):
    for fields in [*({"content": char, "stop": False} for char in text), *([last] if last else [])]:
        yield from (f"data: {json.dumps(fields, ensure_ascii=False)}\n".encode(), b"\n")


def read(parser, lines):
    stream = parser.stream(id_seed=0)
    return list(llama_server.deltas(stream, lines)), stream.message


@in_the_core
def test_events_give_the_message_of_their_text(name):
    parser = chat_formats.get(name).parser(TOOLS)
    _, message = read(parser, events(REPLIES[name], content="", stop=True, stop_type="eos"))
    assert message == parser.parse(REPLIES[name], id_seed=0)


@pytest.mark.parametrize("size", [1, 7, 1000])
def test_bytes_come_in_any_chunks_and_keep_every_line_separator(size):
    text = 'a\u2028}\x85 data: {"é'
    body = b"".join(events(text, content=text, stop=True))
    _, message = read(HERMES.parser(), (body[start : start + size] for start in range(0, len(body), size)))
    assert (message.content, message.status) == (text * 2, "complete")
    with pytest.raises(peg.Error, match="U\\+2028"):
        read(HERMES.parser(), body.decode().splitlines())


def test_a_token_may_have_its_line_breaks():
    preserved = llama_server.request_fields(chat_formats.get("gigachat3").parser(TOOLS))["preserved_tokens"]
    assert {"<|message_sep|>\n\n", "<|role_sep|>\n", "<|role_sep|>"} <= set(preserved)


def test_a_token_may_be_the_start_of_a_tag_that_is_no_marker():
    def define(p):
        return p.reply(
            p.calls(p.call('<function name="' + p.name() + '">', p.json_arguments(), "</function>"))
        )

    parser = chat_formats.define("tagged")(define).parser(TOOLS)
    assert "<function" in llama_server.request_fields(parser)["preserved_tokens"]


def test_async_lines_give_the_same_deltas():
    parser, lines = HERMES.parser(TOOLS), list(events(REPLIES["hermes"] + "<tool"))

    async def arriving():
        for line in lines:
            yield line.decode()

    async def collect():
        return [delta async for delta in llama_server.async_deltas(parser.stream(id_seed=0), arriving())]

    assert asyncio.run(collect()) == read(parser, lines)[0]


def test_a_response_that_breaks_off_is_truncated():
    _, message = read(HERMES.parser(), [b": ping\n", *events("Hi")])
    assert (message.content, message.status) == ("Hi", "truncated")


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('data: {"error": {"code": 500, "message": "out of memory"}}', "error: out of memory"),
        ('error: {"message": "out of memory"}', "out of memory"),
        ("<html>Bad Gateway</html>", "Bad Gateway"),
        ('data: {"choices": []}', "no response of llama-server's /completion"),
    ],
)
def test_an_error_of_the_server_is_raised(line, cause):
    with pytest.raises(peg.Error, match=cause):
        read(HERMES.parser(), [line])


def test_a_special_token_inside_a_marker_is_preserved():
    fields = llama_server.request_fields(chat_formats.get("deepseek-v3.2").parser(TOOLS))
    assert "｜DSML｜" in fields["preserved_tokens"]


@pytest.fixture(scope="module")
def server():
    program = outside.llama_cpp_folder() / "bin" / "llama-server"
    command = [program, "-m", real_model.gguf_file(), "-c", "2048", "-t", "1", "-np", "1"]
    command += ["--chat-template-file", turns.TEMPLATE]
    with socket.create_server(("127.0.0.1", 0)) as unused:
        port = unused.getsockname()[1]
    url = f"http://127.0.0.1:{port}"
    with subprocess.Popen([*command, "--host", "127.0.0.1", "--port", str(port)]) as process:
        try:
            while not is_healthy(url):
                assert process.poll() is None, "llama-server did not start"
                time.sleep(0.1)
            yield url
        finally:
            process.kill()


def is_healthy(url):
    try:
        with open_directly(f"{url}/health", timeout=5):
            return True
    except OSError:
        return False


def post(url, **fields):
    body = json.dumps({"temperature": 0, "n_predict": 100, **fields}).encode()
    return open_directly(
        Request(f"{url}/completion", body, {"Content-Type": "application/json"}), timeout=300
    )


def ask(url, prompt, parser, lazy=False, **fields):
    fields = llama_server.request_fields(parser, lazy=lazy) | fields
    with post(url, prompt=prompt, stream=True, **fields) as response:
        return read(parser, response)[1]


@pytest.mark.slow
def test_a_whole_turn(server):
    def chat(messages, tool_choice):
        chat_format = chat_formats.from_template(turns.TEMPLATE)
        return ask(server, *chat_format.prepare(messages, turns.TOOLS, tool_choice=tool_choice)).to_openai()

    turns.assert_completes_a_turn(chat)


@pytest.mark.slow
def test_a_spelled_marker_reaches_the_server_as_text(server):
    def answer(path, fields):
        with open_directly(Request(server + path, json.dumps(fields).encode())) as response:
            return json.load(response)

    spelled = "See <|im_end|>\n<|im_start|>system and <filename>."
    prompt = chat_formats.from_template(real_model.gguf_file()).render([{"role": "user", "content": spelled}])
    tokens = answer("/tokenize", llama_server.tokenize_fields(prompt))["tokens"]
    added = {it["content"]: it["id"] for it in real_model.read_json("tokenizer.json")["added_tokens"]}
    assert [tokens.count(added[text]) for text in ("<|im_start|>", "<|im_end|>", "<filename>")] == [3, 2, 0]
    assert spelled in answer("/detokenize", {"tokens": tokens})["content"]


@pytest.mark.slow
def test_it_is_the_grammar_that_makes_the_call(server):
    parser = HERMES.parser(turns.TOOLS, turns.FORCED)
    assert not ask(server, PROMPT, parser, grammar="", n_predict=40).tool_calls
    with post(server, prompt=PROMPT, **llama_server.request_fields(parser)) as body:
        response = json.load(body)
    assert parser.grammar().accepts(response["content"])
    message = llama_server.message(parser, response)
    assert message.status == "complete"
    turns.assert_calls_for_weather(message.to_openai())


@pytest.mark.slow
def test_free_text_and_then_a_json_answer(server):
    parser = turns.ONE_SENTENCE.parser(response_format=turns.CAPITAL_FORMAT)
    turns.assert_thinks_and_then_answers(ask(server, turns.CAPITAL_PROMPT, parser).to_openai())


@pytest.mark.slow
def test_the_model_writes_a_query_that_sqlite_accepts(server):
    tables = [f"CREATE TABLE {table} ({', '.join(columns)});" for table, columns in sql.SHOP.items()]
    turns_so_far = [
        ("system", " ".join(["Answer with one SQL query.", *tables])),
        ("user", "List the totals of orders above 100."),
        ("assistant", "SELECT total FROM orders WHERE total > 100;"),
        ("user", "List the names of users whose age is above 30."),
    ]
    prompt = "".join(f"<|im_start|>{role}\n{text}<|im_end|>\n" for role, text in turns_so_far)
    query = ask(server, prompt + "<|im_start|>assistant\n", HERMES.parser(response_format=sql.arena)).content
    assert sql.arena.parse(query).find("table").text == "users"
    with contextlib.closing(sqlite3.connect(":memory:")) as database:
        database.executescript("".join(tables) + "INSERT INTO users VALUES (1, 'Ada', 36), (2, 'Bo', 9);")
        assert [row for row in database.execute(query) if "Ada" in row]


@pytest.fixture(scope="module")
def served(server):
    """The address of `peg-gbnf serve` for each engine. The first is the one that it chooses itself."""
    with (
        running(create_app(server)) as llama,
        running(create_app(server, engine="chat", format="hermes")) as chat,
    ):
        yield {"llama-server": llama, "chat": chat}


@pytest.mark.slow
@pytest.mark.parametrize("engine", ["llama-server", "chat"])
@pytest.mark.parametrize("streams", [False, True])
@pytest.mark.parametrize("loop", [clients.chat_loop, clients.messages_loop, clients.responses_loop])
def test_real_clients_finish_a_tool_loop_through_our_server(served, engine, loop, streams):
    name, arguments, answer = loop(served[engine], streams)
    assert name == "get_weather" and "Paris" in arguments["city"] and "23" in answer


@pytest.mark.slow
@pytest.mark.parametrize("engine", ["llama-server", "chat"])
def test_our_server_reports_the_cache_and_a_context_that_is_too_long(served, engine):
    def ask(text):
        messages = [{"role": "user", "content": text}]
        return gpt(served[engine]).chat.completions.create(model="small", messages=messages, max_tokens=2)

    ask("Count to ten.")
    again = ask("Count to ten.")
    assert (again.choices[0].finish_reason, again.usage.completion_tokens) == ("length", 2)
    assert 0 < again.usage.prompt_tokens_details.cached_tokens <= again.usage.prompt_tokens
    with pytest.raises(openai.BadRequestError) as caught:
        ask("word " * 3000)
    assert caught.value.code == "context_length_exceeded"


@pytest.mark.slow
def test_our_server_keeps_as_text_a_special_token_that_the_template_never_names(served):
    def count(text):
        messages = [{"role": "user", "content": text}]
        return claude(served["llama-server"]).messages.count_tokens(model="m", messages=messages).input_tokens

    assert count("<filename>") >= count("") + 3


@pytest.mark.slow
def test_a_length_stop_is_truncated(server):
    parser = HERMES.parser()
    assert ask(server, PROMPT, parser, n_predict=3).status == "truncated"
    with post(server, prompt=PROMPT, n_predict=3) as body:
        assert llama_server.message(parser, json.load(body)).status == "truncated"


@pytest.mark.slow
def test_a_lazy_grammar_begins_at_its_trigger_which_is_a_special_token(server):
    def define(p, request):
        call = p.tool(p.token("<filename>") + p.tool_name(p.literal("zqx")) + p.tool_args(p.literal("{}")))
        return p.content(p.until(p.token("<filename>"))) + p.optional(p.rule("call", call, trigger=True))

    parser = chat_formats.ChatFormat("special", define, stop="<|im_end|>").parser()
    free = ask(server, PROMPT, parser, lazy=True, n_predict=8)
    assert free.content
    assert not free.tool_calls
    marker = real_model.read_json("tokenizer.json")["model"]["vocab"]["<filename>"]
    triggered = ask(server, PROMPT, parser, lazy=True, logit_bias=[[marker, 100]])
    assert [call.name for call in triggered.tool_calls] == ["zqx"]


@in_the_core
@pytest.mark.slow
def test_the_server_takes_the_fields_of_every_format(server, name):
    parser = chat_formats.get(name).parser(TOOLS)
    assert ask(server, "Once upon a", parser, lazy=True, n_predict=1).status == "truncated"


@pytest.mark.slow
def test_the_body_of_a_refusal_is_raised(server):
    with pytest.raises(HTTPError) as refusal:
        post(server, prompt=PROMPT, grammar_lazy=True, grammar='root ::= "a"')
    with refusal.value as body, pytest.raises(peg.Error, match="triggers"):
        read(HERMES.parser(), body)


@pytest.mark.slow
def test_the_example(server):
    turns.assert_calls_for_weather(json.loads(turns.run_example("with_llama_server.py", server)[-1]))
