"""From a definition to a grammar."""
