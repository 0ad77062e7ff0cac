"""Searches for replies on which a chat parser breaks a promise."""
