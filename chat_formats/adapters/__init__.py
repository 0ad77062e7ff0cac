"""Connects parsers and grammars to chat APIs, and to the servers and libraries that run a model.

There is one module or package for each of those, and importing this package imports none of their libraries.
The other modules hold what several share:

- for chat APIs, `protocol` and `catalog` read requests, and `writing` writes responses;
- for servers, `serving` finds the format, `relays` streams a reply, and `broken_calls` keeps a broken call;
- for libraries that sample token by token, `tokens` reads the reply.
"""
