"""Schemas shaped like those of an agent's tools: a few keys, some nested, some with bounds."""

from benchmarks.parsing_workloads import PROSE

WORDS = "path query limit offset title body owner label state branch sort since until depth mode".split()  # noqa: SIM905
TEXT = {"type": "string"}
PLAIN = [*[TEXT] * 4, {"type": "boolean"}, {"type": "integer", "minimum": 1}]


def bounded(rng):
    return [
        TEXT | {"minLength": 1},
        TEXT | {"maxLength": rng.choice([64, 100, 256, 280, 1000, 65536])},
        {"type": "integer", "minimum": 1, "maximum": rng.choice([10, 100, 500])},
        {"type": "array", "items": TEXT, "maxItems": rng.choice([5, 20, 100])},
    ]


def schema(rng, has_bounds=False, depth=0):
    """An object of 2 to 8 keys. With bounds, about a third of them has one."""
    properties = {}
    for number in range(rng.randint(2, 8 - 3 * depth)):
        kinds = [*PLAIN, TEXT | {"enum": rng.sample(WORDS, 3)}, *(bounded(rng) if has_bounds else ())]
        kinds += [] if depth else [{"type": "array", "items": schema(rng, has_bounds, 1)}]
        key = f"{rng.choice(WORDS)}_{rng.choice(WORDS)}{number}"
        properties[key] = rng.choice(kinds) | {"description": PROSE[:80]}
    return {"type": "object", "properties": properties, "required": [*properties][:2]}
