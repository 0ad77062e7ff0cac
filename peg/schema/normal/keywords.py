"""Turns a schema's own keywords into shapes. Those that combine schemas are left to `reader`."""

from collections.abc import Callable, Iterable

from attrs import evolve

from peg.automata import ANYTHING, Dfa, UnsupportedPattern, from_pattern
from peg.errors import LimitError
from peg.schema.budget import SchemaBudget
from peg.schema.document import Node
from peg.schema.normal import fields
from peg.schema.normal.algebra import distinct, intersect, is_contradictory, meet
from peg.schema.normal.shapes import (
    ANY,
    FALSE,
    INTEGER,
    TRUE,
    UNLIMITED,
    Array,
    Boolean,
    Bound,
    KeyRule,
    Number,
    Object,
    Schema,
    Shapes,
    SomeItem,
    String,
    ValueShape,
    both,
    gap,
)
from peg.schema.normal.string_formats import format_automaton

_BY_KIND = {
    "number": ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"),
    "string": ("minLength", "maxLength", "pattern", "format"),
    "array": ("items", "prefixItems", "minItems", "maxItems", "contains", "uniqueItems", "unevaluatedItems"),
    "object": (
        *("properties", "required", "additionalProperties", "patternProperties", "propertyNames"),
        *("minProperties", "maxProperties"),
    ),
}
_UNSUPPORTED = ("$dynamicRef", "$recursiveRef", "extends", "disallow", "divisibleBy")
OWN_KEYWORDS = frozenset({"type", "enum", "const", *_UNSUPPORTED}).union(*_BY_KIND.values())


class Keywords:
    """Reads keywords. `schema_of` gives the unread `Schema` for a member or an item."""

    def __init__(self, schema_of: Callable[[Node], Schema], budget: SchemaBudget) -> None:
        self._schema_of = schema_of
        self._budget = budget

    def shapes(self, node: Node) -> Shapes:
        """The union that the keywords of one schema allow, usually with one shape for each of its types."""
        if OWN_KEYWORDS.isdisjoint(node.value):
            return ANY
        node = node.with_standard_types()
        shapes = tuple(shape for kind in _types(node) if (shape := self._of_type(node, kind)))
        if node.has("enum"):
            if not fields.is_list(node, "enum"):
                raise node["enum"].error("must be an array")
            shapes = intersect(self._enum(node["enum"]), shapes, self._budget)
        if node.has("const"):
            shapes = intersect((self._constant(node["const"]),), shapes, self._budget)
        gaps = [gap(node[keyword], "it is not supported") for keyword in _UNSUPPORTED if node.has(keyword)]
        if node.value.get("required") is True:
            gaps.append(gap(node["required"], "it must be a list of keys, in the object around this schema"))
        return tuple(shape.with_gaps(*gaps) for shape in shapes)

    def _of_type(self, node: Node, kind: str) -> ValueShape | None:
        """The shape of one type under the keywords for that type, or `None` if they leave no value."""
        if kind == "integer":
            number = self._of_type(node, "number")
            return number and meet(number, INTEGER, self._budget)
        sources = tuple(node[keyword] for keyword in _BY_KIND.get(kind, ()) if node.has(keyword))
        if not sources:
            return UNLIMITED[kind]
        read = {"number": _number, "string": self._string, "array": self._array, "object": self._object}[kind]
        shape: ValueShape = evolve(read(node), sources=sources)
        return None if is_contradictory(shape) else shape

    def _subschema(self, node: Node, keyword: str) -> Schema:
        return self._schema_of(node[keyword]) if node.has(keyword) else TRUE

    def _enum(self, source: Node) -> Shapes:
        self._budget.spend(len(source.value))
        strings: dict[str, None] = {}
        numbers: dict[float, None] = {}
        rest: list[ValueShape] = []
        for index, value in enumerate(source.value):
            if isinstance(value, str):
                strings[value] = None
            elif fields.is_number(value):
                numbers[value] = None
            else:
                rest.append(self._constant(source[index]))
        scalars = (String(values=strings, sources=(source,)), Number(values=numbers, sources=(source,)))
        return distinct([*(shape for shape in scalars if shape.values), *rest])

    def _constant(self, source: Node) -> ValueShape:
        """The shape that allows only the value at `source`."""
        value, sources = source.value, (source,)
        if value is None:
            return UNLIMITED["null"]
        if isinstance(value, bool):
            return Boolean(values=(value,))
        if isinstance(value, str):
            return String(values={value: None}, sources=sources)
        if fields.is_number(value):
            return Number(values={value: None}, sources=sources)
        if not (isinstance(value, list | tuple) or fields.is_object(value)):
            raise source.error("is not a JSON value")
        self._budget.spend(4 + 4 * len(value))
        parts = {part.key: self._schema_of(part.as_constant()) for part in source.children()}
        if isinstance(value, dict):
            closed = (KeyRule(ANYTHING, FALSE),)
            return Object(properties=parts, required=frozenset(value), others=closed, sources=sources)
        return Array(prefix=tuple(parts.values()), items=FALSE, min=len(value), sources=sources)

    def _string(self, node: Node) -> String:
        shape = String(min=fields.count(node, "minLength") or 0, max=fields.count(node, "maxLength"))
        if (pattern := fields.text(node, "pattern")) is not None:
            try:
                shape = evolve(shape, patterns=(from_pattern(pattern),))
            except (UnsupportedPattern, LimitError) as error:
                shape = shape.with_gaps(gap(node["pattern"], str(error)))
        if (name := fields.text(node, "format")) is not None:
            if language := format_automaton(name):
                return evolve(shape, formats=(language,))
            return shape.with_gaps(gap(node["format"], f"the format {name!r} is not supported"))
        return shape

    def _array(self, node: Node) -> Array:
        first, rest = (
            ("items", "additionalItems") if fields.is_list(node, "items") else ("prefixItems", "items")
        )
        shape = Array(
            prefix=tuple(map(self._schema_of, fields.items(node, first))),
            items=self._subschema(node, rest),
            min=fields.count(node, "minItems") or 0,
            max=fields.count(node, "maxItems"),
        )
        if node.value.get("uniqueItems") and (shape.max is None or shape.max > 1):
            shape = shape.with_gaps(gap(node["uniqueItems"], "a grammar cannot compare items"))
        if self._subschema(node, "unevaluatedItems") and not node.has(rest):
            shape = shape.with_gaps(gap(node["unevaluatedItems"], "it is not supported"))
        return self._containing(node, shape) if node.has("contains") else shape

    def _containing(self, node: Node, shape: Array) -> Array:
        least = fields.count(node, "minContains")
        if least != 0:
            shape = evolve(shape, needs=(SomeItem(0, self._subschema(node, "contains"), node["contains"]),))
        counts = ["minContains"] if least is not None and least > 1 else []
        counts += ["maxContains"] if node.has("maxContains") else []
        return shape.with_gaps(*(gap(node[keyword], "matching items are not counted") for keyword in counts))

    def _object(self, node: Node) -> Object:
        declared = {entry.key: self._schema_of(entry) for entry in fields.entries(node, "properties")}
        required = [] if isinstance(node.value.get("required"), bool) else fields.texts(node, "required")
        patterned = self._patterned(node)
        shape = self._with_additional(node, patterned)
        self._budget.spend((len(declared) + len(required)) * (1 + len(shape.others)))
        properties = {key: both(schema, patterned.schema_at(key)) for key, schema in declared.items()}
        return evolve(
            shape,
            properties=properties | {key: shape.schema_at(key) for key in required if key not in declared},
            required=frozenset(required),
            declared=dict.fromkeys(declared) if node.has("properties") else None,
            names=self._subschema(node, "propertyNames"),
            min=fields.count(node, "minProperties") or 0,
            max=fields.count(node, "maxProperties"),
        )

    def _patterned(self, node: Node) -> Object:
        """The shape for `patternProperties` alone. If a pattern cannot be used, any key is invited."""
        rules, gaps = [], []
        for entry in fields.entries(node, "patternProperties"):
            try:
                rules.append(KeyRule(from_pattern(entry.key), self._schema_of(entry)))
            except (UnsupportedPattern, LimitError) as error:
                gaps.append(gap(entry, str(error)))
        invited = (ANYTHING,) if gaps else tuple(rule.keys for rule in rules)
        return Object(others=tuple(rule for rule in rules if rule.schema), invited=invited, gaps=tuple(gaps))

    def _with_additional(self, node: Node, patterned: Object) -> Object:
        """Adds `additionalProperties`, which applies to the keys that match no pattern."""
        if not node.has("additionalProperties"):
            return patterned
        shape = evolve(patterned, invited=(ANYTHING,))
        if not (schema := self._subschema(node, "additionalProperties")):
            return shape
        if patterned.gaps or (keys := outside(patterned.invited)) is None:
            return shape.with_gaps(gap(node["additionalProperties"], "the keys that it is for are not known"))
        return evolve(shape, others=(*shape.others, KeyRule(keys, schema)))


def outside(languages: Iterable[Dfa]) -> Dfa | None:
    """The strings that are in none of the languages, or `None` if that automaton is too large."""
    rest = ANYTHING
    try:
        for language in languages:
            rest -= language
    except LimitError:
        return None
    return rest


def _types(node: Node) -> Iterable[str]:
    """The types that a schema allows. `integer` is left out where `number` includes it."""
    if not node.has("type"):
        return UNLIMITED
    names = node.value["type"] if fields.is_list(node, "type") else [node.value["type"]]
    for name in names:
        if not isinstance(name, str) or (name not in UNLIMITED and name != "integer"):
            found = f", not {name!r}" if isinstance(name, str) else ""
            raise node["type"].error(f"a type is one of {', '.join(UNLIMITED)} and integer{found}")
    return [name for name in distinct(names) if name != "integer" or "number" not in names]


def _number(node: Node) -> Number:
    step = fields.number(node, "multipleOf")
    if step is not None and step <= 0:
        raise node["multipleOf"].error("must be greater than 0")
    return Number(
        low=max(_bounds(node, "minimum", "exclusiveMinimum"), key=Bound.as_low, default=None),
        high=min(_bounds(node, "maximum", "exclusiveMaximum"), key=Bound.as_high, default=None),
        steps=(step,) if step else (),
    )


def _bounds(node: Node, inclusive: str, exclusive: str) -> list[Bound]:
    """The bounds on one side. In draft 4, the exclusive keyword is only a flag on the other one."""
    flag = node.value.get(exclusive)
    values = [(fields.number(node, inclusive), flag is True)]
    if not isinstance(flag, bool):
        values.append((fields.number(node, exclusive), True))
    return [Bound(value, is_exclusive) for value, is_exclusive in values if value is not None]
