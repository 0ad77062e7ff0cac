"""The constructs of a reply. Each is one method of `ChatBuilder`, which both reads and writes."""
