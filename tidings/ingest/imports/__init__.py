"""`tidings import`: recipients from a file, streamed to the API."""
