"""Schemas that are large, deep or explosive. Each must compile or be refused, within the work budget."""


def ref(name):
    return {"$ref": f"#/$defs/{name}"}


def chain(level, length=40, last=None):
    """Definitions that each are `level(reference to the next, number)`."""
    definitions = {str(n): level(ref(n + 1), n) for n in range(length)}
    return {**ref(0), "$defs": {**definitions, str(length): last or {"type": "string"}}}


def nested(wrap, depth, inner=None):
    inner = inner or {}
    for _ in range(depth):
        inner = wrap(inner)
    return inner


def record(**properties):
    return {"type": "object", "properties": properties, "required": list(properties)}


def wide(count, schema, **more):
    return {"type": "object", "properties": {f"k{n}": schema(n) for n in range(count)}, **more}


def cyclic():
    schema = {"type": "object", "properties": {}}
    schema["properties"]["a"] = schema
    return schema


BILLION = 10**9

HOSTILE = {
    "properties double": lambda: chain(lambda r, n: record(a=r, b=r)),
    "anyOf doubles": lambda: chain(lambda r, n: {"anyOf": [r, r]}),
    "allOf doubles": lambda: chain(lambda r, n: {"allOf": [r, r]}),
    "oneOf doubles": lambda: chain(lambda r, n: {"oneOf": [r, {"not": r}]}),
    "cases double": lambda: chain(
        lambda r, n: {"anyOf": [{**r, "required": [f"a{n}"]}, {**r, "required": [f"b{n}"]}]}, last=record()
    ),
    "merges double": lambda: chain(
        lambda r, n: {"allOf": [record(a=r, b=r), record(a={**r, "minProperties": n})]}, last=record()
    ),
    "shared objects double": lambda: nested(lambda s: record(a=s, b=s), 40),
    "shared allOf doubles": lambda: nested(lambda s: {"allOf": [s, s]}, 40),
    "a constant doubles": lambda: record(a={"const": nested(lambda v: [v, v], 40)}),
    "long chain of references": lambda: chain(lambda r, n: r, 50_000),
    "long chain of allOf": lambda: chain(lambda r, n: {"allOf": [r], "minLength": n % 9}, 20_000),
    "long chain of objects": lambda: chain(lambda r, n: record(a=r), 20_000),
    "long chain of anyOf": lambda: chain(lambda r, n: {"anyOf": [r, {"const": n}]}, 5_000),
    "deep items": lambda: nested(lambda s: {"items": s}, 100_000),
    "deep properties": lambda: nested(lambda s: record(a=s), 199),
    "deep not": lambda: nested(lambda s: {"not": s}, 198),
    "deep constant": lambda: record(a={"const": nested(lambda v: [v], 100_000)}),
    "deep ids": lambda: nested(
        lambda s: {"$id": "a/", "items": s}, 199, {"$anchor": "x", "items": {"$ref": "#x"}}
    ),
    "cyclic object": cyclic,
    "recursion under negation": lambda: {
        "oneOf": [record(a={"$ref": "#"}), {"properties": {"a": {"not": {"$ref": "#"}}}}]
    },
    "greatest counts": lambda: record(
        a={"maxLength": BILLION}, b={"maxItems": BILLION}, c={"maxProperties": BILLION}
    ),
    "least length": lambda: record(a={"type": "string", "minLength": BILLION}),
    "least items": lambda: record(a={"type": "array", "minItems": BILLION}),
    "least keys": lambda: record(a={"type": "object", "minProperties": BILLION}),
    "negated counts": lambda: record(a={"not": {"maxItems": BILLION, "maxLength": BILLION}}),
    "huge bounds": lambda: record(a={"minimum": -(10**999), "maximum": 1.7e308, "multipleOf": 5e-324}),
    "huge integer": lambda: record(a={"const": 10**5000}),
    "large enum": lambda: record(a={"enum": [f"value {n}" for n in range(20_000)]}),
    "huge enum": lambda: record(a={"enum": list(range(1_000_000))}),
    "negated enum": lambda: record(a={"not": {"enum": [*range(5_000), *map(str, range(5_000))]}}),
    "long constant": lambda: record(a={"const": "\n" * 2_000_000}),
    "long key": lambda: record(**{"k" * 1_000_000: {}}),
    "many keys": lambda: wide(3_000, lambda n: {"type": "integer"}),
    "too many keys": lambda: wide(200_000, lambda n: {}),
    "many counted keys": lambda: wide(80, lambda n: {}, minProperties=30, maxProperties=60),
    "many places": lambda: record(a={"prefixItems": [{"const": n} for n in range(3_000)]}),
    "many constants": lambda: record(a={"oneOf": [{"const": n} for n in range(3_000)]}),
    "many overlaps": lambda: {"oneOf": [{"required": [f"k{n}", f"k{n + 1}"]} for n in range(2_000)]},
    "many dependencies": lambda: {"dependentRequired": {f"a{n}": [f"b{n}"] for n in range(1_000)}},
    "many bounds": lambda: wide(5_000, lambda n: {"minimum": n / 7, "maximum": n * 1e9 / 7}),
    "many steps": lambda: wide(2_000, lambda n: {"multipleOf": n + 2}),
    "many lengths": lambda: wide(500, lambda n: {"format": "email", "maxLength": 100 + n}),
    "many explosive patterns": lambda: wide(500, lambda n: {"pattern": f"{n}a.{{20}}$"}),
    "many costly small patterns": lambda: wide(500, lambda n: {"pattern": f"^(.*a.{{11}}|{n}|.*)$"}),
    "many key patterns": lambda: {"patternProperties": {f"{n}": {"minimum": n} for n in range(500)}},
    "long texts against patterns": lambda: wide(
        300, lambda n: {"enum": ["a" * 100_000], "pattern": f"^a+{n}?"}
    ),
}
