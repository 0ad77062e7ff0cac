"""From what the parser releases to deltas and messages. Start with `stream.py`, which shows a chunk's way."""
