"""Token masks, so that any Python decoding loop can run a grammar."""

from peg.errors import missing_extra

try:
    from peg.sampling.matcher import Matcher
except ModuleNotFoundError as error:
    raise missing_extra("sampling", "peg.sampling") from error

__all__ = ["Matcher"]
