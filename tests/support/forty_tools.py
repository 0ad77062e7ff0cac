"""A large request as agents make them: 40 tools of 1 to 15 arguments, of which few are alike."""

import random

from tests.support.awkward_tools import INTEGER, STRING, tool

_NOUNS = "path query limit offset title body owner label state branch sort since until depth mode".split()  # noqa: SIM905
_THINGS = ("file", "issue", "page", "user", "job", "event", "order", "note")
_VERBS = ("get", "list", "create", "update", "search")
_POINT = {"type": "object", "properties": {"line": INTEGER, "column": INTEGER}, "required": ["line"]}
_KINDS = [
    *[STRING] * 5,
    {"anyOf": [STRING, {"type": "null"}]},
    *[INTEGER] * 2,
    {"type": "integer", "minimum": 1},
    {"type": "number"},
    {"type": "boolean"},
    {"enum": ["open", "closed", "all"]},
    {"type": "array", "items": STRING},
    _POINT,
]


def _tool(number, rng):
    thing, count = _THINGS[number % len(_THINGS)], number % 15 + 1
    keys = [rng.choice([noun, f"{thing}_{noun}"]) for noun in rng.sample(_NOUNS, count)]
    properties = {key: rng.choice(_KINDS) for key in keys}
    return tool(f"{_VERBS[number // len(_THINGS)]}_{thing}", properties, keys[: rng.randint(1, 4)])


FORTY = [_tool(number, random.Random(number)) for number in range(40)]
