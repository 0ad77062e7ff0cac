"""Runs a definition on text.

`program.py` compiles the definition to `instructions.py`, `machine.py` runs those, and `results.py` and
`stream.py` turn its marks into trees and events. `fast/` caches what the machine did, and changes no result.
"""
