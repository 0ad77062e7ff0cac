"""Equal requests share one parser, for as long as it is among the most recently used."""

import weakref
from concurrent.futures import ThreadPoolExecutor

import chat_formats
from chat_formats.format import CACHE_SIZE


def parser_for(name):
    return chat_formats.get("qwen3").parser([{"name": name}])


def request_others(prefix, count):
    for number in range(count):
        parser_for(f"{prefix}_{number}")


def test_equal_requests_share_a_grammar():
    assert parser_for("shared").grammar() is parser_for("shared").grammar()


def test_asking_again_keeps_a_parser():
    parser = parser_for("in_use")
    for prefix in ("first", "second", "third"):
        request_others(prefix, CACHE_SIZE - 1)
        assert parser_for("in_use") is parser


def test_the_least_recently_used_is_dropped():
    oldest = weakref.ref(parser_for("oldest"))
    request_others("newer", CACHE_SIZE)
    assert oldest() is None


def test_threads_that_race_get_one_parser():
    with ThreadPoolExecutor(8) as pool:
        parsers = [*pool.map(parser_for, [f"raced_{number // 8}" for number in range(400)])]
    assert len(set(map(id, parsers))) == 50
