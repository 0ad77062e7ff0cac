"""From a definition to a program, and the resumable machine that runs it."""
