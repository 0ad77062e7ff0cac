"""Brings a JSON Schema into a normal form, from which rules are easy to write.

The normal form is a union of *shapes*. Each shape is one type of value with its limits, and has no `$ref`,
`allOf`, `not` or other combination left at its own level. For example,

    {"type": ["integer", "string"], "allOf": [{"minimum": 0}], "not": {"const": ""}}

becomes two shapes: a `Number` with the step 1 and the lower bound 0, and a `String` that excludes `""`.

- `shapes` defines the shapes.
- `reader` splits one schema into its own keywords and the schemas that it combines.
- `keywords` turns those own keywords into shapes, with the help of `fields` and `string_formats`.
- `algebra` intersects and complements single shapes.
- `form` puts these together. Its `NormalForm` is the way in.
"""
