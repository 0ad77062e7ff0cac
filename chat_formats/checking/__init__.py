"""Searches for replies on which a chat parser breaks a promise."""

from chat_formats.checking.promises import check
from peg.checking import CounterExample

__all__ = ["CounterExample", "check"]
