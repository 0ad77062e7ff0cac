"""What a parser needs to know of a JSON Schema: which types each value may have, and which keys an object.

A parser types every tool that a reply calls, so this package is quick and builds no automata. It reads only
types, enums and keys, and ignores limits such as `minimum` or `pattern`.

- `tool_schemas` holds the schemas of a request, and answers the look-ups that a parser makes in them.
- `labels` lists the answers to those look-ups.
- `value_types` has `ValueType`, the one typer. Parsing, grammars, notes and repairs all ask it.
- `typed_document` finds the kinds of a single schema, within a limit on the work.
- `kinds` has `Kinds`, the set of types and constants that a value may have.
"""
