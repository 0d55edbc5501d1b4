"""Durable timers, and the loops that wait for them. It knows nothing of notifications."""
