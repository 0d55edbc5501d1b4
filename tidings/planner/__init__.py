"""Advancing runs, digests, broadcasts and schedules. All of it stays inside the database."""
