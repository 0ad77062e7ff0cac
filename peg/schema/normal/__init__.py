"""Brings a JSON Schema into a normal form: a union of shapes, each of one kind of value."""
