"""Connects parsers and grammars to chat APIs, and to the servers and libraries that run a model.

There is one module for each. `protocol`, `writing`, `serving` and `tokens` hold what several of them share.
Importing this package imports none of those libraries.
"""
