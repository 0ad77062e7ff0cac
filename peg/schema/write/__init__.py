"""Writes the normal form of a schema as GBNF rules, in JSON or another dialect."""
