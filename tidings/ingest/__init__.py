"""Accepting events. The commit is the promise."""
