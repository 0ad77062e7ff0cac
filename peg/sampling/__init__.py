"""Token masks, so that any Python decoding loop can run a grammar."""

# From the top down: a `matcher` asks its `cache`, which asks `triggers` until a lazy grammar has fired, and
# `constraint` from then on. That leaves text to `characters`. There, `plain` settles most tokens at once,
# and a `walker` follows the rules through the `frontiers` of a `trie`, which the vocabulary's `index` keeps
# for all grammars. What is too hard for the walker goes through the grammar's `byte_automaton`.

from peg.errors import missing_extra

try:
    from peg.sampling.matcher import Matcher
except ModuleNotFoundError as error:
    raise missing_extra("sampling", "peg.sampling") from error

__all__ = ["Matcher"]
