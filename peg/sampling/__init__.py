"""Token masks, so that any Python decoding loop can run a grammar."""

# From the top down: a `matcher` asks its `cache`, which asks `triggers` until a lazy grammar has fired, and
# `constraint` from then on. That leaves text to `characters`, which walks the vocabulary's `trie`, kept in an
# `index`, through the grammar's `byte_automaton`.

from peg.errors import missing_extra

try:
    from peg.sampling.matcher import Matcher
except ModuleNotFoundError as error:
    raise missing_extra("sampling", "peg.sampling") from error

__all__ = ["Matcher"]
