"""Trees, events and when they are released, partial parses, and reports of failure."""

import json
import sys
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import pytest

import peg
from tests.peg.parsing.reference_parser import outline, reference_parse
from tests.support.random_arenas import transcript

p = peg.Builder()
word = p.tag("w", p.chars("[a-z]"))


def released(parser, *chunks):
    """What each chunk releases, and then what the end does."""
    stream = p.build(parser).stream()
    return [*(transcript(stream.feed(chunk)) for chunk in chunks), transcript(stream.finish())]


def test_the_tree_holds_only_what_the_match_used():
    pair = p.tag("pair", p.peek(word) + word + "=" + word)
    result = p.build(p.tag("dead end", word) + "!" | pair).parse("ab=c;")
    [node] = result.nodes
    assert (result.end, node.tag, node.text) == (4, "pair", "ab=c")
    assert [(child.text, child.start, child.end) for child in node.children] == [("ab", 0, 2), ("c", 3, 4)]


def test_events():
    stream = p.build("(" + word + ")").stream()
    assert stream.feed("(ab)") == [peg.Open("w"), peg.Text("ab"), peg.Close("w")]
    assert (stream.ok, stream.end, stream.error, stream.finish()) == (True, 4, None, [])


class TestRelease:
    body = p.tag("b", p.until("</x>"))

    def test_only_what_may_begin_a_delimiter_is_held(self):
        assert released(self.body, "a<", "/", "y<", "/x>") == ["<b>a", "", "</y", "</b>", ""]

    def test_at_the_end_a_partial_delimiter_is_text(self):
        assert released(self.body, "a</x") == ["<b>a", "</x</b>"]

    def test_a_delimiter_that_is_a_parser(self):
        text = p.tag("b", p.until("<" + p.chars("[0-9]", 1, 3) + ">"))
        assert released(text, "a<1", "23", "4<1", ">") == ["<b>a", "", "<1234", "</b>", ""]

    def test_padding_is_held_until_it_is_known_to_be_text(self):
        text = p.tag("b", p.until(";", padding="\n"))
        assert released(text, "a\n", "\nb\n", ";") == ["<b>a", "\n\nb", "</b>", ""]

    def test_half_an_escape_is_held(self):
        text = p.tag("s", p.json_string_content())
        assert released(text, "a\\u00", "e9\\", '""') == ["<s>a", "\\u00e9", '\\"</s>', ""]

    def test_alternatives_with_different_first_characters_hold_nothing(self):
        assert released("(" + word + ")" | "[" + word + "]", "(a", "b", ")") == ["<w>a", "b", "</w>", ""]

    def test_an_open_choice_holds_text(self):
        assert released("(" + word + ")" | "(" + p.rest(), "(a", "b", ")") == ["", "", "<w>ab</w>", ""]

    def test_what_an_alternative_gave_up_is_never_sent(self):
        other = "(" + p.tag("r", p.rest())
        assert released("(" + word + ")" | other, "(a", "]", "b") == ["", "<r>a]", "b", "</r>"]

    def test_a_cut_releases(self):
        assert released("(" + p.cut() + word + ")" | "(" + p.rest(), "(a", "b)") == ["<w>a", "b</w>", ""]

    def test_atomic_is_all_or_nothing(self):
        assert released(p.atomic(word + "!"), "a", "b", "!") == ["", "", "<w>ab</w>", ""]
        assert released(p.atomic(word + "!"), "a", "?") == ["", "", ""]

    def test_nothing_follows_a_failure(self):
        assert released(word + "!" + word, "a?", "!b") == ["<w>a</w>", "", ""]


class TestCut:
    def test_it_closes_the_choices_of_outer_rules_and_loops(self):
        item = p.rule("cutting", "(" + p.cut() + ")")
        assert not p.build(p.zero_or_more(item) | p.rest()).parse("()(").ok

    def test_later_choices_still_backtrack(self):
        assert p.build(p.cut() + (p.any() + "a" | p.any() + "b")).parse("xb").ok

    def test_it_has_no_effect_in_lookahead_or_a_delimiter(self):
        cutting = "a" + p.cut() + "b"
        assert p.build(p.peek(cutting) | "ac").parse("ac").end == 2
        assert p.build(p.until(cutting) + "!" | "ac").parse("acab").end == 2


@pytest.mark.parametrize(
    ("delimiter", "padding", "text", "kept"),
    [(p.eps(), "", "ab", ""), (p.chars("[a]", 0, 0), "", "ab", ""), (p.end() | ";", " ", "a  ", "a  ")],
)
def test_a_delimiter_that_consumes_nothing(delimiter, padding, text, kept):
    parser = p.tag("b", p.until(delimiter, padding=padding))
    assert p.build(parser).parse(text).nodes[0].text == kept
    assert "".join(released(parser, *text)) == f"<b>{kept}</b>"


@pytest.mark.parametrize(
    ("text", "ok", "incomplete", "texts"),
    [
        ("", False, True, []),
        ("(ab", False, True, ["ab"]),
        ("(ab)", True, False, ["ab"]),
        ("(1", False, False, []),
    ],
)
def test_partial_parses(text, ok, incomplete, texts):
    result = p.build("(" + word + ")").parse(text, partial=True)
    assert (result.ok, result.incomplete, [node.text for node in result.nodes]) == (ok, incomplete, texts)
    assert (result.error is None) == (ok or incomplete)


class TestFailure:
    def test_the_report(self):
        error = (
            p.build(p.one_or_more(word + "=" + ("1" | p.chars("[x-z]")) + "\n") + p.end())
            .parse("a=1\nbc=?!\n")
            .error
        )
        assert (error.position, error.line, error.column, error.excerpt) == (7, 2, 4, "bc=?!")
        assert error == 'line 2, column 4: expected "1" or [x-z], found "?"\nbc=?!\n   ^'

    @pytest.mark.parametrize(
        ("parser", "text", "cause"),
        [
            (word + "!", "ab", 'expected "!", found the end of input'),
            (word + p.end(), "a1", 'expected the end of input, found "1"'),
            (p.optional("-") + p.chars("[0-9]"), "x", 'expected "-" or [0-9], found "x"'),
            (p.negate("if") + word, "if", 'expected anything but "if", found "if"'),
            (p.any() + "b" + "c" | p.any() + "x", "abd", 'column 3: expected "c", found "d"'),
            (p.choice(*map(str, range(100))), "x", '"11" or others, found "x"'),
        ],
    )
    def test_what_was_expected_at_the_furthest_place(self, parser, text, cause):
        assert cause in p.build(parser).parse(text).error

    def test_a_stream_reports_the_same_place_after_it_forgot_the_text(self):
        arena, text = p.build(p.tag("t", p.until("!")) + "!!!" + "?"), "line\n" * 50 + "x" * 500 + "!!!."
        stream = arena.stream()
        for char in text:
            stream.feed(char)
        assert stream.error == arena.parse(text).error
        assert (stream.error.line, stream.error.column) == (51, 504)


def test_misuse():
    arena = p.build(word)
    for call in (arena.parse, arena.stream().feed):
        with pytest.raises(peg.Error, match="must be a str, not bytes"):
            call(b"a")
    stream = arena.stream()
    stream.finish()
    with pytest.raises(peg.Error, match="finished"):
        stream.feed("a")


def test_nul_and_lone_surrogates_are_text():
    text = "a\0\ud800b\udfff"
    assert p.build(p.tag("t", p.until(";"))).parse(text + ";").nodes[0].text == text


@pytest.mark.parametrize("padding", ["", " "])
@pytest.mark.parametrize("length", [990, 1001, 3995, 4001, 6000])
def test_long_searches(length, padding):
    delimiter = p.chars("[ ]", 0, 2) + "<end" + p.chars("[0-9]", 1, 1)
    arena = p.build(p.tag("t", p.until_one_of(["STOP", delimiter], padding=padding)))
    for ending in ("    <end1", "STOP<end1", "<end"):
        text = ("a <en STO" * length)[:length] + ending
        expected = arena.parse(text[-100:]).end + len(text) - 100
        stream = arena.stream()
        stream.feed(text[:-3]), stream.feed(text[-3:]), stream.finish()
        assert arena.parse(text).end == stream.end == expected


def test_many_threads_on_an_arena_that_has_never_run():
    texts = [
        json.dumps({"a": [place, {"b": "é" * place}], "c": [None, True][place % 2]}) for place in range(8)
    ]
    barrier = Barrier(len(texts))

    def run(arena, text):
        barrier.wait()
        stream = arena.stream()
        sent = transcript([*(event for char in text for event in stream.feed(char)), *stream.finish()])
        result = arena.parse(text)
        return (result.end, outline(result.nodes)), sent, arena.grammar().accepts(text)

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    try:
        with ThreadPoolExecutor(len(texts)) as pool:
            for _ in range(10):
                arena = p.build(p.tag("v", p.json()))
                expected = [(reference_parse(arena, text), f"<v>{text}</v>", True) for text in texts]
                assert [*pool.map(run, [arena] * len(texts), texts)] == expected
    finally:
        sys.setswitchinterval(interval)
