"""The vocabulary as types, and signed tokens. Modules here import nothing else of Tidings."""
