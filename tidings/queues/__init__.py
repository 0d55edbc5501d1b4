"""Ready queues: how due timers reach a worker. They know nothing of notifications."""
