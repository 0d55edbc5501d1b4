"""Tidings: a self-hosted notification pipeline."""
