"""Connections, transactions, batching and migrations."""
