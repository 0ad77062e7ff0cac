"""What a parser needs to know of a schema: the types that each argument may have."""
