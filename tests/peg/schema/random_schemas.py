"""Small random schemas and values over a few keys and constants, so that they often meet."""

import itertools

KEYS = ["a", "b", "ab"]
SCALARS = [None, True, False, 0, 1, 2, -3, 6, 1.5, -0.25, "", "a", "b", "ab", "abc", "1", "true", 'é"\n']
TYPES = ["null", "boolean", "integer", "number", "string", "array", "object"]
PATTERNS = ["^a", "b$", "^[ab]+$", "^.$", "c", "^[0-9]*$"]


def random_value(rng, depth=2):
    kind = rng.random()
    if not depth or kind < 0.4:
        return rng.choice(SCALARS)
    if kind < 0.6:
        return [random_value(rng, depth - 1) for _ in range(rng.randrange(4))]
    return {key: random_value(rng, depth - 1) for key in rng.sample([*KEYS, "c"], rng.randrange(4))}


def key_orders(value):
    """The value with its keys in each order, at any depth."""
    if isinstance(value, list):
        yield from map(list, itertools.product(*map(key_orders, value)))
    elif isinstance(value, dict):
        for keys in itertools.permutations(value):
            for parts in itertools.product(*(key_orders(value[key]) for key in keys)):
                yield dict(zip(keys, parts, strict=True))
    else:
        yield value


def random_schema(rng):
    return {**_schema(rng, 3, False, True), "$defs": {"d": _schema(rng, 2, False, False)}}


def _schema(rng, depth, may_recurse, may_refer):
    """A reference back to the root is made only inside a value, where it cannot loop."""

    def same():
        return rng.random() < 0.8 if rng.random() < 0.05 else _schema(rng, depth - 1, may_recurse, may_refer)

    def inner():
        return rng.random() < 0.5 if rng.random() < 0.15 else _schema(rng, depth - 1, True, True)

    def some(items):
        return rng.sample(items, rng.randint(1, 2))

    def several(make):
        return [make() for _ in range(rng.randint(1, 3))]

    flat = [
        *[lambda: {"type": rng.choice(TYPES)}] * 4,
        lambda: {"type": some(TYPES)},
        lambda: {"enum": several(lambda: random_value(rng, 1))},
        lambda: {"const": random_value(rng, 1)},
        lambda: {rng.choice(["minimum", "maximum"]): rng.choice([-3, 0, 1, 1.5])},
        lambda: {rng.choice(["exclusiveMinimum", "exclusiveMaximum"]): rng.choice([-0.25, 0, 2])},
        lambda: {"multipleOf": rng.choice([2, 3, 0.5])},
        lambda: {rng.choice(["minLength", "maxLength", "minItems", "maxItems"]): rng.randrange(4)},
        lambda: {rng.choice(["minProperties", "maxProperties"]): rng.randrange(4)},
        lambda: {"pattern": rng.choice(PATTERNS)},
        *[lambda: {"required": some(KEYS)}] * 2,
        lambda: {"dependentRequired": {rng.choice(KEYS): some(KEYS)}},
        lambda: {"$ref": rng.choice(["#/$defs/d", "#"][: 1 + may_recurse])} if may_refer else {},
    ]
    nested = [
        *[lambda: {"properties": {key: inner() for key in some(KEYS)}}] * 4,
        *[lambda: {rng.choice(["allOf", "anyOf", "oneOf"]): several(same)}] * 4,
        *[lambda: {rng.choice(["additionalProperties", "items"]): inner()}] * 3,
        lambda: {rng.choice(["contains", "propertyNames", "unevaluatedProperties"]): inner()},
        lambda: {"patternProperties": {pattern: inner() for pattern in some(PATTERNS)}},
        lambda: {"prefixItems": several(inner)},
        lambda: {"not": same()},
        lambda: {"if": same(), **{keyword: same() for keyword in some(["then", "else"])}},
        lambda: {"dependentSchemas": {rng.choice(KEYS): same()}},
    ]
    makers = rng.choices(flat + nested * (depth > 0), k=rng.randint(1, 3))
    return {keyword: value for make in makers for keyword, value in make().items()}
