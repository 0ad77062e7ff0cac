"""A parser as data: its nodes, their validation, and their forms as text and as JSON.

Start with `nodes`. The parser in `peg.parsing` and the grammar in `peg.emit` are both made from these.
"""
