"""What a stream holds back for the repairs, and what it remembers afterwards."""

import pytest

from chat_formats.reading import hold_back
from peg.schema.typing.value_types import ValueType
from tests.support.hostile_schemas import record

EXPECTED = ValueType.of(record(city={"type": "string"}, days={"type": "integer"}, more={"type": "object"}))


def streamed(text, size):
    holder = hold_back.HoldBack(lambda: EXPECTED)
    given = "".join(holder.feed(text[start : start + size]) for start in range(0, len(text), size))
    assert holder.behind == len(text) - len(given)
    return given


@pytest.mark.parametrize("size", [1, 2, 5, 100])
@pytest.mark.parametrize(
    ("given", "held"),
    [
        ('{"city": "O\\"slo", "days": 3', "}"),
        ('{"city": "Oslo", "days": ', '"3", "more": {}}'),
        ("{", '"arguments": {"days": 3}}'),
        ('{"more": {"any": [1, {}]}', '}{"days": 3}'),
    ],
)
def test_all_is_given_up_to_the_first_place_that_a_repair_could_change(given, held, size):
    assert streamed(given + held, size) == given


@pytest.mark.parametrize("size", [1, 2, 3, 7, 100])
def test_no_value_or_undeclared_key_is_cached(size, monkeypatch):
    kept, cached_state = [], hold_back._cached_state
    monkeypatch.setattr(
        hold_back, "_cached_state", lambda *fields: kept.append(fields) or cached_state(*fields)
    )
    streamed('{"city": "QQQQQQ", "days": 77777, "more": {"ZZZZZZ": "QQQQQQ"}}', size)
    texts = [state.unscanned + chunk for state, chunk in hold_back._cached_steps]
    texts += [unscanned for *_, unscanned in kept]
    assert not [text for text in texts if len(text) > 1 and {*text} & {*"Q7Z"}]
