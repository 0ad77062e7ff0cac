import datetime
import ipaddress
import random

import jsonschema
import pytest

from peg.schema.normal.string_formats import format_automaton
from tests.peg.schema.write.test_numbers import grammar_of

EXAMPLES = {
    "date": (["2024-02-29", "0001-01-01"], ["0000-01-01", "2024-1-01", "2024-01-01\n", "２０２４-01-01"]),
    "time": (["23:59:59Z", "08:30:06.25-08:00"], ["12:00:00", "24:00:00Z", "12:00:61Z", "12:00:00+24:00"]),
    "date-time": (
        ["2022-01-01T00:00:00.000Z"],
        ["2022-01-01 12:00:00Z", "2022-01-01T12:00:00", "2022-01-01"],
    ),
    "duration": (["P1Y2M3DT4H5M6S", "PT1H30S", "P2W", "P0D"], ["P", "PT", "P1YT", "P1D2H", "P2D1Y", "P1Y2W"]),
    "uuid": (["2EB8AA08-aa98-11ea-b4aa-73b441d16380"], ["2eb8aa08aa9811eab4aa73b441d16380"]),
    "email": (["a.b+c@mail.example.org", "root@localhost"], ["a", "a..b@c.de", ".a@b.de", "a@b=c.de", "a@"]),
    "hostname": (
        ["a", "xn--p1ai.example", "a" * 63 + ".io"],
        ["", "-a", "a-", "a_b", "a" * 64, "a." * 200 + "a"],
    ),
    "ipv4": (["0.0.0.0", "255.249.100.9"], ["256.1.1.1", "1.1.1", "01.1.1.1"]),
    "ipv6": (
        ["::", "1:2:3:4:5:6:7::", "::ffff:10.0.0.1"],
        ["1::2::3", "12345::", "1:2:3:4:5:6:7", "::1%eth0"],
    ),
    "uri": (
        ["https://u:p@example.com:80/a%20b?q=1#top", "urn:a:b", "file:///etc", "ldap://[2001:db8::7]/c"],
        ["/path", "example.com", "http://a b", "http://a/%2", "http://a:b/", "http://é.fr", "a:#b#c"],
    ),
    "uri-reference": (["", "../a:b", "//host/a", "#top", "a:b"], ["a b", "1:b", "\\\\share"]),
    "iri": (["http://é.fr/東京?q=😀"], ["/é", "http://a b"]),
    "iri-reference": (["/é#ü"], ["é ü"]),
    "uri-template": (["/users/{id}{?a,b.c*,d:3}", "plain"], ["/{", "/}", "{}", "{a b}"]),
    "json-pointer": (["", "/a~0b/~1//é"], ["a", "/~", "/~2"]),
    "relative-json-pointer": (["0", "12/a", "1#"], ["", "/a", "01", "1##"]),
}


@pytest.mark.parametrize("name", EXAMPLES)
def test_examples(name):
    valid, invalid = EXAMPLES[name]
    assert list(filter(format_automaton(name).accepts, valid + invalid)) == valid


@pytest.mark.parametrize("name", ["date", "time", "date-time", "uuid", "email", "ipv4", "ipv6"])
def test_samples_pass_jsonschema(name):
    grammar, rng = grammar_of(format_automaton(name)), random.Random(0)
    check, _ = jsonschema.Draft202012Validator.FORMAT_CHECKER.checkers[name]
    for _ in range(300):
        assert check(grammar.sample(rng))


def succeeds(parse, text):
    try:
        parse(text)
    except ValueError:
        return False
    return True


def test_the_calendar():
    leap_days = [f"{year:04}-02-29" for year in range(10_000)]
    days = [
        f"{year}-{month:02}-{day:02}" for year in (2023, 2024) for month in range(14) for day in range(33)
    ]
    for text in leap_days + days:
        assert format_automaton("date").accepts(text) == succeeds(datetime.date.fromisoformat, text)


def test_hexadecimal_ipv6():
    rng = random.Random(0)
    for _ in range(3000):
        text = ":".join(rng.choices(["", "0", "a1", "FFFF", "12345"], [4, 5, 5, 5, 1], k=rng.randrange(11)))
        assert format_automaton("ipv6").accepts(text) == succeeds(ipaddress.IPv6Address, text)


def test_an_unknown_format():
    assert format_automaton("colour") is None
