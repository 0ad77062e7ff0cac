"""From what the machine marks in a reply to deltas and a message."""
