"""A parser as data: its nodes, their validation, and their forms as text and as JSON."""
