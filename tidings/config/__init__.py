"""Load, check, version and reload the config."""
