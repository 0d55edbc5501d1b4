"""Tables, and the named statements that read and change them.

To keep batches from deadlocking, lock in this order and each table's rows by key: timers,
deliveries, runs, recipients, dedupes, digests, caps, budgets, inboxes.
"""
