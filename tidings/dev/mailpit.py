"""A private Mailpit: an SMTP server that keeps what it gets and shows it in a browser."""

from tidings.dev.child import Command
from tidings.dev.server import HOST, Server, answers


class Mailpit(Server):
    title = "Mailpit"
    package = "mailpit"

    @property
    def url(self) -> str:
        """Where to send mail."""
        return f"smtp://{HOST}:{self._ports['smtp']}"

    @property
    def web_url(self) -> str:
        """Where to read it. The HTTP API is under `/api/v1`."""
        return f"http://{HOST}:{self._ports['web']}"

    def _prepare(self) -> Command:
        return Command(
            [
                self._program("mailpit"),
                f"--smtp={HOST}:{self._choose_port('smtp')}",
                f"--listen={HOST}:{self._choose_port('web')}",
                "--database=mail.db",
                "--max=5000",
                "--smtp-disable-rdns",
                "--disable-version-check",
            ],
            self.folder,
        )

    def _ready(self) -> bool:
        return answers(self._ports["smtp"]) and answers(
            self._ports["web"], b"GET /readyz HTTP/1.0\r\n\r\n"
        )
