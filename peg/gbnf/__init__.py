"""Grammars as data: read, write, simplify, recognise and sample."""
