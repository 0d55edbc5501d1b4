"""The private servers of one data folder, started and stopped together."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Self, TextIO

from tidings.dev.mailpit import Mailpit
from tidings.dev.packages import install
from tidings.dev.postgres import Postgres
from tidings.dev.rabbitmq import RabbitMQ
from tidings.dev.server import Server, claim


class Stack:
    """Given a `database_url` or an `amqp_url`, it starts no server of its own for that."""

    def __init__(
        self, folder: Path, *, database_url: str | None = None, amqp_url: str | None = None
    ) -> None:
        self.folder = folder
        self.env_file = folder / "env"
        self.postgres = Postgres(folder / "postgres")
        self.rabbitmq = RabbitMQ(folder / "rabbitmq")
        self.mailpit = Mailpit(folder / "mailpit")
        self._database_url = database_url
        self._amqp_url = amqp_url
        self._claim: TextIO | None = None
        self.servers: list[Server] = [
            *([] if database_url else [self.postgres]),
            *([] if amqp_url else [self.rabbitmq]),
            self.mailpit,
        ]

    @property
    def database_url(self) -> str:
        return self._database_url or self.postgres.url

    @property
    def amqp_url(self) -> str:
        return self._amqp_url or self.rabbitmq.url

    def claim(self) -> None:
        """Take the folder, or say who has it."""
        if self._claim is None:
            self._claim = claim(self.folder)
            # That file means "ready", and a crashed run leaves it behind.
            self.env_file.unlink(missing_ok=True)

    def start(self) -> Self:
        self.claim()
        try:
            # Here, and not in the threads below, so that Ctrl-C interrupts a long download.
            for server in self.servers:
                install(server.package)
            with ThreadPoolExecutor() as threads:
                list(threads.map(Server.start, self.servers))
        except BaseException:
            self.stop()
            raise
        return self

    def stop(self) -> None:
        with ThreadPoolExecutor() as threads:
            list(threads.map(Server.stop, self.servers))
        if self._claim:
            self._claim.close()
            self._claim = None

    def __enter__(self) -> Self:
        return self.start()

    def __exit__(self, *_: object) -> None:
        self.stop()
