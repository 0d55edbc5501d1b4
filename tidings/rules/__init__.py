"""Decisions, at planning and again at sending. Pure: the time and the facts are arguments."""
