"""What happens after a send: receipts, callbacks, consent, privacy and explanations."""
