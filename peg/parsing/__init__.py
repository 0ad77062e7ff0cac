"""Runs a definition on text.

`program.py` compiles the definition to `instructions.py`, `machine.py` runs those, and `results.py` turns the
machine's marks into trees and events. `fast/` caches what the machine did, and changes no result.
"""
