"""Turns a parser's definition into a grammar.

`emitter.GrammarMaker` is the way in. It has `expansion` copy each call for each tool and `triggers` find what
starts a lazy grammar, and then writes a GBNF expression for each node. `regular` gives it the automata of
delimiters, and `schemas` the rules of each schema, from a cache.
"""
