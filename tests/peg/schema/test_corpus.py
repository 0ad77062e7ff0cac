"""Real schemas and the specification's test suite, judged by their instances, `jsonschema` and llama.cpp."""

import gzip
import json
import random
from collections import Counter
from decimal import Decimal
from fractions import Fraction
from functools import cache
from itertools import filterfalse

import pytest
from jsonschema import Draft202012Validator, ValidationError, validators

import peg
from tests.support import llama_cpp, outside
from tests.support.slow import slow_except

SETS = ["field-schemas.jsonl", "schema-suite.jsonl", "schema-bench.jsonl.gz"]


@cache
def compiled(name):
    """Each case with its grammar, or with None if it is refused."""
    data = (outside.data_folder() / name).read_bytes()
    cases = map(json.loads, (gzip.decompress(data) if name.endswith(".gz") else data).splitlines())
    return [(case, grammar_of(case["schema"])) for case in cases]


def grammar_of(schema):
    try:
        return peg.Grammar.from_schema(schema, closed=False)
    except peg.Error:
        return None


def fresh(grammar):
    """A copy, so that its tables are not kept for the whole run."""
    return peg.Grammar(grammar.text)


def outcome(case, grammar):
    if not grammar:
        return "refused"
    accepts = fresh(grammar).accepts
    valid, invalid = ([json.dumps(v, ensure_ascii=False) for v in case[key]] for key in ("valid", "invalid"))
    if any(map(accepts, invalid)):
        return "loose" if grammar.warnings else "silent"
    if not all(map(accepts, valid)):
        return "narrow"
    return "warned" if grammar.warnings else "exact"


@pytest.mark.parametrize(
    ("name", "passing", "exact"),
    [
        (SETS[0], 1, 1),
        pytest.param(SETS[1], 0.75, 0.7, marks=pytest.mark.slow),
        pytest.param(SETS[2], 0.98, 0.94, marks=pytest.mark.slow),
    ],
)
def test_most_schemas_are_exact_and_none_is_silently_wrong(name, passing, exact):
    outcomes = {case["id"]: outcome(case, grammar) for case, grammar in compiled(name)}
    assert [case for case, result in outcomes.items() if result == "silent"] == []
    counts = Counter(outcomes.values())
    assert counts["exact"] + counts["warned"] >= passing * len(outcomes), counts
    assert counts["exact"] >= exact * len(outcomes), counts


@pytest.mark.parametrize("name", slow_except(SETS, SETS[0]))
def test_llama_cpp_loads_every_grammar(name):
    assert [
        case["id"] for case, grammar in compiled(name) if grammar and not llama_cpp.loads(grammar.text)
    ] == []


def is_nullable(error):
    """`jsonschema` does not know OpenAPI's keyword."""
    return error.instance is None and isinstance(error.schema, dict) and error.schema.get("nullable") is True


def decimal_multiple_of(validator, step, instance, schema):
    """`jsonschema` divides floats, and so finds that 0.07 is no multiple of 0.01."""
    if validator.is_type(instance, "number") and Fraction(Decimal(str(instance))) % Fraction(str(step)):
        yield ValidationError(f"{instance} is not a multiple of {step}")


@pytest.mark.parametrize("name", slow_except(SETS, SETS[0]))
def test_samples_of_grammars_without_warnings_are_valid(name):
    rng, faults = random.Random(0), {}
    for case, grammar in compiled(name):
        python_can_judge = r"\\p{" not in json.dumps(case["schema"])
        if grammar and not grammar.warnings and python_can_judge:
            draft = validators.validator_for(case["schema"], Draft202012Validator)
            judge = validators.extend(draft, {"multipleOf": decimal_multiple_of})(case["schema"])
            sample = fresh(grammar).sample
            for text in (sample(rng) for _ in range(3)):
                if error := next(filterfalse(is_nullable, judge.iter_errors(json.loads(text))), None):
                    faults[case["id"]] = error.message[:200]
    assert faults == {}
