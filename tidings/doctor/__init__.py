"""What `tidings doctor` checks. It stores nothing, sends no message and shows no secret."""
