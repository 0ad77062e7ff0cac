"""Searches for texts on which a definition breaks a promise."""
