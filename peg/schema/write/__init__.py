"""Writes the normal form of a schema as GBNF rules, in JSON or in another `Dialect`.

- `emit` is the way in.
- `values` walks the shapes, and writes arrays and objects.
- `layout` decides which keys an object has, `members` in which orders they come, and `keys` how one that
  is not declared is spelled.
- `scalars` writes all other values, with the help of `strings` and `numbers`.
- `arguments` writes calls that are not JSON, and `raw_values` keeps their unquoted values unambiguous.

Throughout, a `hint` is the name to give any rule that is added, and `NEVER` is what a part gives if no value
of it can be written.
"""
