"""What `mend=True` repairs, and what it never does."""

import pytest

import chat_formats
from chat_formats import NoteKind
from tests.support.promises import all_of, calls_of, kinds_of, read, reloaded
from tests.support.replies import ARGUMENTS, REPLIES, TOOLS
from tests.support.slow import in_every_format

FORECAST = [("forecast", {"city": "Oslo", "days": 3})]
BARE = f'{{"name": "forecast", "arguments": {ARGUMENTS}}}'


def mending(name, tools=TOOLS):
    return chat_formats.get(name).parser(tools, mend=True)


def slip(name, sound, slipped):
    assert sound in REPLIES[name]
    return name, REPLIES[name].replace(sound, slipped, 1)


def repairs(message):
    return {note.kind for note in message.notes if note.kind.is_repair}


REPAIRS = {
    "mended-bracket": {
        "missing": slip("hermes", "}}", "}"),
        "both missing": slip("hermes", "}}", ""),
        "missing at the end of the reply": slip("llama3", "}}", "}"),
        "missing in an unmarked call": ("hermes", BARE[:-1]),
        "extra": slip("hermes", "}}", "}}}"),
        "closed early": slip("hermes", '"Oslo",', '"Oslo"},'),
    },
    "mended-json": {
        "trailing comma": slip("hermes", "3}", "3,}"),
        "leading zero": slip("lfm2", "=3", "=03"),
        "bare key": slip("hermes", '"city"', "city"),
    },
    "mended-shape": {
        "a dict for the keywords": slip("lfm2", "city='Oslo', days=3", ARGUMENTS),
        "written twice": slip("deepseek-v3.1", ARGUMENTS, ARGUMENTS * 2),
        "in halves": slip("gpt-oss", '"Oslo", ', '"Oslo"}{'),
        "key of the name": slip("hermes", '"name"', '"tool"'),
        "key of the arguments": slip("hermes", '"arguments"', '"args"'),
        "flat": slip("hermes", f'"arguments": {ARGUMENTS}', ARGUMENTS[1:-1]),
        "wrapped": slip("hermes", ARGUMENTS, f'{{"arguments": {ARGUMENTS}}}'),
    },
    "mended-name": {
        "letter case": slip("hermes", "forecast", "Forecast"),
        "prefix": slip("hermes", "forecast", "functions.forecast"),
        "spaces": slip("hermes", "forecast", " forecast "),
        "quotes": slip("deepseek-v3.1", "forecast", '"forecast"'),
    },
    "mended-markup": {
        "closer missing": slip("qwen3-coder", "</parameter>\n", ""),
        "last closer missing": slip("qwen3-coder", "3\n</parameter>", "3"),
        "closer misspelt": slip("qwen3-coder", "</parameter>", "</param>"),
        "closer named after its key": slip("qwen3-coder", "</parameter>", "</city>"),
        "key in quotes": slip("qwen3-coder", "=city", '="city"'),
        "attribute in other quotes": slip("minimax-m2", '"city"', "'city'"),
        "DSML with ASCII bars": ("deepseek-v4", REPLIES["deepseek-v4"].replace("｜", "|")),
        "DSML with doubled bars": ("deepseek-v4", REPLIES["deepseek-v4"].replace("｜", "｜｜")),
        "DSML with a plain closer": slip("deepseek-v4", "</｜DSML｜parameter>", "</parameter>"),
        "DSML without the attribute": slip("deepseek-v4", ' string="true"', ""),
        "Gemma with keywords": slip("gemma4", '{city:<|"|>Oslo<|"|>,days:3}', '(city="Oslo", days=3)'),
        "Gemma without its word": slip("gemma4", "call:", ""),
        "MiniMax without a token before the call": slip("minimax-m3", "]<]minimax[>[<invoke", "<invoke"),
        "MiniMax without one before a closer": slip("minimax-m3", "]<]minimax[>[</city>", "</city>"),
        "harmony without its marker": slip("gpt-oss", "json<|message|>", "json"),
    },
    "mended-type": {
        "quoted number": slip("hermes", "3", '"3"'),
        "quoted number in Python": slip("pythonic", "3", "'3'"),
        "leading zero in a tag": slip("qwen3-coder", "3", "03"),
    },
    "mended-unmarked": {
        "bare": ("hermes", BARE),
        "only the closer": ("hermes", f"Let me look.\n{BARE}\n</tool_call>"),
        "in an array": ("hermes", f"[{BARE}]"),
        "fenced": ("hermes", f"```json\n{BARE}\n```"),
        "wrapped": ("hermes", f"<tools>\n{BARE}\n</tools>"),
        "fenced in the marker": ("hermes", f"Let me look.\n<tool_call>\n```json\n{BARE}\n```\n</tool_call>"),
        "in the answer's own markers": ("command-r7b", f"<|START_RESPONSE|>{BARE}<|END_RESPONSE|>"),
        "after a channel": slip(
            "gpt-oss", REPLIES["gpt-oss"].partition("assistant")[2], f"<|channel|>final<|message|>{BARE}"
        ),
        "Python without brackets": ("pythonic", "forecast(city='Oslo', days=3)"),
        "Python in extra brackets": ("pythonic", "[(forecast(city='Oslo', days=3))]"),
        "extra brackets in the marker": slip(
            "lfm2", "[forecast(city='Oslo', days=3)]", "[[forecast(city='Oslo', days=3)]]"
        ),
        "tags for JSON": ("hermes", REPLIES["qwen3-coder"]),
        "JSON for tags": ("qwen3-coder", REPLIES["hermes"]),
        "Python": ("hermes", "[forecast(city='Oslo', days=3)]"),
    },
}
each_repair = pytest.mark.parametrize(
    ("kind", "name", "text"),
    [pytest.param(kind, *row, id=f"{kind}: {key}") for kind in REPAIRS for key, row in REPAIRS[kind].items()],
)


@each_repair
def test_a_slip_is_repaired_and_noted(kind, name, text):
    message = read(mending(name), text)
    assert (calls_of(message), message.status) == (FORECAST, "complete")
    assert message.content in ("", "Let me look.")
    assert kind in repairs(message) and repairs(message) == set(kinds_of(message))


@each_repair
def test_nothing_is_repaired_unasked(kind, name, text):
    message = chat_formats.get(name).parser(TOOLS).parse(text)
    assert not repairs(message)
    assert calls_of(message) in ([], FORECAST) or message.notes


def test_every_kind_of_repair_has_a_case():
    assert set(REPAIRS) == {kind for kind in NoteKind if kind.is_repair}


@pytest.mark.parametrize(
    ("written", "value", "kinds"),
    [
        ('"the "old" town"', 'the "old" town', {"mended-json"}),
        ('"a 5" nail"', 'a 5" nail', {"mended-json"}),
        ("'Oslo'", "Oslo", {"mended-json"}),
        (r'"\d+"', r"\d+", {"mended-json"}),
        ('"a, } and ,]"', "a, } and ,]", set()),
    ],
)
def test_strings(written, value, kinds):
    name, text = slip("hermes", '"Oslo"', written)
    message = read(mending(name), text)
    assert (calls_of(message), repairs(message)) == ([("forecast", {"city": value, "days": 3})], kinds)


@pytest.mark.parametrize(
    ("schema", "written", "value", "kinds"),
    [
        ({"type": "boolean"}, '"true"', True, ["mended-type"]),
        ({"type": "string"}, "4.10", "4.10", ["mended-type"]),
        ({"type": "array"}, '"[1, 2]"', [1, 2], ["mended-type"]),
        ({"type": "array", "items": {"type": "integer"}}, '[1, "2"]', [1, 2], ["mended-type"]),
        ({"type": "array"}, "\"['a', None]\"", ["a", None], ["mended-type"]),
        ({"type": "object"}, "\"{'a': True}\"", {"a": True}, ["mended-type"]),
        ({"type": "array"}, '"[a, b]"', "[a, b]", ["wrong-type"]),
        ({"type": "string"}, "02134", "02134", ["mended-json"]),
        ({"type": ["integer", "string"]}, '"3"', "3", []),
        ({"type": "integer"}, '"3.5"', "3.5", ["wrong-type"]),
        ({"type": "integer"}, '"3 days"', "3 days", ["wrong-type"]),
        ({"enum": ["bus"]}, '"buss"', "buss", ["not-in-enum"]),
    ],
)
def test_a_value_converts_only_without_loss_and_where_it_must(schema, written, value, kinds):
    parser = mending("hermes", [{"name": "f", "parameters": {"properties": {"a": schema}}}])
    message = read(parser, f'<tool_call>{{"name": "f", "arguments": {{"a": {written}}}}}</tool_call>')
    assert (calls_of(message), kinds_of(message)) == ([("f", {"a": value})], kinds)


@pytest.mark.parametrize(
    "text",
    [
        f"{BARE}\nThat is how it looks.",
        f"It looks like {BARE}",
        f"```json\n{BARE}\n```\nSee?",
        BARE.replace("forecast", "watch"),
        BARE[:-1] + ', "why": "rain"}',
        BARE[:-2],
        '{"name": "clock"}',
    ],
)
def test_other_unmarked_json_is_text(text):
    message = read(mending("hermes"), text)
    assert (message.content, message.tool_calls, repairs(message)) == (text, [], set())


@pytest.mark.parametrize("name", ["hermes", "qwen3-coder", "gemma4", "gpt-oss"])
@pytest.mark.parametrize("last", ["Os", "3"])
def test_a_call_that_ends_in_a_value_is_truncated(name, last):
    message = read(mending(name), "".join(REPLIES[name].partition(last)[:2]))
    assert (message.status, message.tool_calls) == ("truncated", [])


@in_every_format
def test_a_cut_reply_is_never_mended_into_a_call(name):
    parser, reply = mending(name), REPLIES[name]
    for end in range(reply.index("3", reply.index("days")) + 2):
        # Only the end of the turn closes a call of Beam's, so its caller must say that a reply was cut.
        assert not parser.parse(reply[:end], truncated=name == "beam").tool_calls, reply[:end]


def test_an_unmarked_call_may_not_have_ended_a_reply_that_was_cut_off():
    message = mending("hermes").parse(BARE, truncated=True)
    assert (message.content, message.tool_calls) == (BARE, [])


@pytest.mark.parametrize(
    ("properties", "written", "arguments"),
    [
        ({"a": {"type": "integer"}}, "3", {"a": 3}),
        ({"a": {"type": "string"}}, "'x',", {"a": "x"}),
        ({"a": {"type": "integer"}}, "{'a': 3}", {"a": 3}),
        ({"a": {"type": "object"}}, "{'b': 3}", {"a": {"b": 3}}),
        ({"a": {}, "b": {}}, "**{'b': 3}", {"b": 3}),
        ({"a": {"type": "object"}}, "{'a': 3}", None),
        ({"a": {}, "b": {}}, "3", None),
        ({"a": {}, "b": {}}, "{'a': 3, 'c': 4}", None),
        ({"a": {}}, "3, 4", None),
        ({}, "3", None),
    ],
)
@pytest.mark.parametrize(("name", "reply"), [("lfm2", "<|tool_call_start|>[f(%s)]"), ("pythonic", "[f(%s)]")])
def test_a_positional_value_needs_one_reading(name, reply, properties, written, arguments):
    message = read(mending(name, [{"name": "f", "parameters": {"properties": properties}}]), reply % written)
    assert calls_of(message) == ([("f", arguments)] if arguments else []) and message.notes


def test_a_call_that_is_begun_anew_is_not_closed_for_the_model():
    message = read(mending("hermes"), f"<tool_call>\n{BARE[:-2]}\n<tool_call>\n{BARE}\n</tool_call>")
    assert (calls_of(message), message.status) == (FORECAST, "malformed")


def test_a_repair_leads_only_to_a_tool_that_was_offered():
    message = read(mending("hermes"), '<tool_call>{"name": "watch", "arguments": {"a": 1</tool_call>')
    assert (message.status, message.tool_calls) == ("malformed", [])


@pytest.mark.parametrize(("offered", "written"), [(["clock"], "clocks"), (["clock", "CLOCK"], "Clock")])
def test_a_name_is_not_guessed(offered, written):
    parser = mending("hermes", [{"name": name} for name in offered])
    message = read(parser, f'<tool_call>{{"name": "{written}", "arguments": {{}}}}</tool_call>')
    assert (calls_of(message), kinds_of(message)) == ([(written, {})], ["unknown-tool"])


@in_every_format
def test_a_sound_reply_is_the_same_in_both_modes(name):
    plain = chat_formats.get(name).parser(TOOLS).parse(REPLIES[name], id_seed=1)
    assert all_of(read(mending(name), REPLIES[name], in_grammar=True)) == all_of(plain)
    assert plain.notes == []


@in_every_format
def test_a_string_streams_while_mending(name):
    stream = mending(name).stream()
    deltas = stream.feed(REPLIES[name].partition("Oslo")[0] + "Bergen")
    assert stream.message.unfinished_call is None or deltas[-1].arguments.endswith("Bergen")
    assert (stream.message.unfinished_call is None) == (name == "mistral-nemo")  # Its id comes last.


def test_an_opener_that_is_only_mentioned_ends_no_value():
    value = "Use <parameter=days> here"
    message = read(mending("qwen3.5"), REPLIES["qwen3.5"].replace("Oslo", value))
    assert calls_of(message) == [("forecast", {"city": value, "days": 3})]


def test_a_reloaded_parser_mends():
    text = REPLIES["hermes"].replace("forecast", "Forecast").replace("3}", '"3",}')
    message = reloaded(mending("hermes")).parse(text)
    assert (calls_of(message), repairs(message)) == (FORECAST, {"mended-name", "mended-json", "mended-type"})


def test_a_derived_format_mends():
    template = (
        "{% for m in messages %}<|{{ m.role }}|>{{ m.content or '' }}{% for c in m.tool_calls or [] %}"
        '<act>{"name": "{{ c.function.name }}", "arguments": {{ c.function.arguments | tojson }}}</act>'
        "{% endfor %}<|end|>{% endfor %}{% if add_generation_prompt %}<|assistant|>{% endif %}"
    )
    parser = chat_formats.from_template(template, recognize=False).parser(TOOLS, mend=True)
    for text, kind in [(f"<act>{BARE[:-1]}</act>", "mended-bracket"), (BARE, "mended-unmarked")]:
        message = read(parser, text)
        assert (calls_of(message), kinds_of(message)) == (FORECAST, [kind])


def test_a_format_of_ones_own_has_the_shared_repairs_and_its_own():
    @chat_formats.define("mine")
    def mine(p):
        call = p.call("<do " + p.name() + (p.literal(">") | p.mend("]")), p.json_arguments())
        return p.reply(p.calls(call))

    for text, kind in [
        (f"<do forecast]{ARGUMENTS}", "mended-markup"),
        (f"<do forecast>{ARGUMENTS[:-1]},}}", "mended-json"),
    ]:
        message = read(mine.parser(TOOLS, mend=True), text)
        assert (calls_of(message), kinds_of(message)) == (FORECAST, [kind])
        assert not repairs(read(mine.parser(TOOLS), text))


@pytest.mark.parametrize("line", [BARE, "<function=clock>\n</function>"], ids=["JSON", "tags"])
def test_a_long_listing_of_unmarked_calls_is_text(line):
    text = "Samples:\n" + f"{line}\n" * 200 + "Bye"
    message = mending("hermes").parse(text)
    assert (message.status, len(message.content)) == ("complete", len(text))


@pytest.mark.parametrize("city", ['"7"', "7"])
def test_of_a_repeated_key_only_the_value_that_counts_is_converted(city):
    arguments = f'{{"days": "3", "days": 4, "city": {city}}}'
    message = read(mending("hermes"), REPLIES["hermes"].replace(ARGUMENTS, arguments))
    assert message.tool_calls[0].arguments == '{"days": "3", "days": 4, "city": "7"}'


def test_code_after_a_less_than_sign_is_not_held_back():
    tools = [{"name": "run", "parameters": {"properties": {"code": {"type": "string"}}}}]
    stream = chat_formats.get("qwen3-coder").parser(tools, mend=True).stream()
    stream.feed("<tool_call>\n<function=run>\n<parameter=code>\nif a")
    assert "".join(delta.arguments for delta in stream.feed(" < b: pass")) == " < b: pass"
