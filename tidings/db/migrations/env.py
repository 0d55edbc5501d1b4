"""Alembic's entry point. `tidings.db.migrate` supplies the connection and holds the lock."""

from alembic import context

context.configure(**context.config.attributes)
with context.begin_transaction():
    context.run_migrations()
