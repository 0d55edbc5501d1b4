"""Email by SMTP."""

import asyncio
import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Annotated, cast

from aiosmtplib import SMTP, SMTPException, SMTPResponseException, SMTPServerDisconnected
from pydantic import AfterValidator, SecretStr

from tidings.model.delivery import Channel
from tidings.model.outcomes import Accepted, Outcome, Refused, Unavailable, Unknown
from tidings.providers.base import Message, Provider
from tidings.providers.details import clean
from tidings.providers.email.base import Email, EmailSpec, compose
from tidings.providers.email.bounce_spec import BounceSpec
from tidings.providers.email.mime import message_id, to_mime
from tidings.providers.email.smtp_pool import FULL_NAME, Connection, SmtpPool
from tidings.providers.email.smtp_replies import Stage, read_refusal
from tidings.providers.email.smtp_url import Server
from tidings.providers.transport.body import SLICE, Body, write
from tidings.providers.transport.guard import Networks, NotPublic, tenant_refusal


def _checked(url: SecretStr) -> SecretStr:
    Server.parse(url.get_secret_value())
    return url


def _helo(text: str) -> str:
    if not re.fullmatch(rf"{FULL_NAME}|\[([\d.]+|IPv6:[\da-fA-F:.]+)\]", text.strip()):
        raise ValueError('write a full host name, such as app.example.com, or "[192.0.2.1]"')
    return text.strip()


class SmtpSpec(EmailSpec):
    url: Annotated[SecretStr, AfterValidator(_checked)]
    helo: Annotated[str, AfterValidator(_helo)] | None = None
    # The private networks in which a tenant's server may lie.
    allow_networks: Networks = ()
    bounces: BounceSpec | None = None


@dataclass(slots=True)
class _Attempt:
    email: Email
    wire: Body
    return_path: str
    stage: Stage = Stage.CONNECT


class Smtp(Provider[SmtpSpec]):
    spec_type = SmtpSpec
    channel = Channel.EMAIL
    tenant_keys = ("url", "from")

    def __init__(self, name: str, spec: SmtpSpec, receipt_url: str | None = None) -> None:
        super().__init__(name, spec, receipt_url)
        self._server = Server.parse(spec.url.get_secret_value())
        guard = spec.allow_networks if "url" in spec.per_tenant else None
        self._pool = SmtpPool(self._server, spec.helo, guard)
        self._slots = asyncio.Semaphore(spec.concurrency)

    @classmethod
    def tenant_hosts(cls, spec: SmtpSpec) -> Iterable[tuple[str, str]]:
        if "url" in spec.per_tenant:
            yield "url", Server.parse(spec.url.get_secret_value()).host

    def connection_limit(self) -> int | None:
        return self._pool.limit

    async def send(self, message: Message) -> Outcome:
        email = compose(message, self.spec.sender)
        if isinstance(email, Refused):
            return email
        bounces = self.spec.bounces
        return_path = bounces.sender(message.bounce_id) if bounces else email.sender.address
        attempt = _Attempt(email, to_mime(email, message.now), return_path)
        try:
            async with asyncio.timeout(self.spec.timeout.total_seconds()), self._slots:
                while True:
                    attempt.stage = Stage.CONNECT
                    connection = await self._pool.acquire()
                    try:
                        return await self._use(connection, attempt)
                    except (OSError, SMTPException) as error:
                        # A connection that went stale fails its first command: take another.
                        said = error.code if isinstance(error, SMTPResponseException) else 0
                        stale = connection.messages and said < 500
                        if not (stale and attempt.stage is Stage.MAIL):
                            raise
        except SMTPResponseException as error:
            return self._refusal(attempt, error)
        except NotPublic:
            return tenant_refusal("url", self._server.host)
        # The library lets a ValueError through for a login challenge that is not base64.
        except (OSError, SMTPException, ValueError) as error:
            return self._breakdown(attempt.stage, error)

    async def close(self) -> None:
        self._pool.close()

    async def _use(self, connection: Connection, attempt: _Attempt) -> Outcome:
        try:
            outcome = await self._transact(connection.smtp, attempt)
        except SMTPResponseException:
            # A new connection is a surer reset than RSET, and needs no answer.
            self._pool.quit(connection)
            raise
        except BaseException:
            self._pool.abort(connection)
            raise
        self._pool.release(connection)
        return outcome

    async def _transact(self, smtp: SMTP, attempt: _Attempt) -> Outcome:
        email, options = attempt.email, []
        largest = smtp.esmtp_extensions.get("size", "")[:18]
        if largest.isdecimal() and 0 < int(largest) < len(attempt.wire):
            return Refused(f"the message has {len(attempt.wire)} bytes; the server takes {largest}")
        if email.needs_utf8:
            if not smtp.supports_extension("smtputf8"):
                return Refused("an address has non-ASCII letters, and the server lacks SMTPUTF8")
            options = [b"SMTPUTF8", b"BODY=8BITMIME"]
        attempt.stage = Stage.MAIL
        await _command(smtp, 2, f"MAIL FROM:<{attempt.return_path}>".encode(), *options)
        for recipient in email.recipients:
            attempt.stage = Stage.RCPT if recipient is email.to else Stage.COPY
            try:
                await _command(smtp, 2, f"RCPT TO:<{recipient.address}>".encode())
            except SMTPResponseException as error:
                if recipient is email.to or error.code < 500:
                    raise
                # Here, so that checking a config does not load the logging library.
                from tidings.telemetry.logs import log

                log.warning("the mail server refused a copy", delivery=email.id, code=error.code)
        # The library's `data` would hide whether a failure came before or after the content.
        attempt.stage = Stage.DATA
        await _command(smtp, 3, b"DATA")
        if smtp.protocol is None or smtp.transport is None:
            raise SMTPServerDisconnected("connection lost")
        protocol, transport = smtp.protocol, cast(asyncio.WriteTransport, smtp.transport)
        # No line of base64 starts with a dot.
        pieces = attempt.wire.pieces
        wire = Body(p.replace(b"\n.", b"\n..") if isinstance(p, bytes) else p for p in pieces)
        if len(wire) > SLICE:
            await write(transport, wire)
            protocol.write(b".\r\n")
        else:
            protocol.write(b"".join([*wire, b".\r\n"]))
        attempt.stage = Stage.END
        reply = await protocol.read_response()
        if reply.code // 100 != 2:
            raise SMTPResponseException(reply.code, reply.message)
        return Accepted(message_id(email))

    def _refusal(self, attempt: _Attempt, error: SMTPResponseException) -> Outcome:
        stage, code, text = attempt.stage, error.code, error.message
        if not 400 <= code < 600:
            return self._breakdown(stage, error)
        detail = self._clean(f"SMTP {code} at {stage}: {text}")
        if "helo" in text.lower():
            detail += " To greet it with another name, set helo on the provider."
        return read_refusal(stage, code, text, detail, attempt.email, self.spec.sender)

    def _breakdown(self, stage: Stage, error: Exception) -> Outcome:
        cause = "timed out" if isinstance(error, TimeoutError) else str(error)
        if isinstance(error, SMTPResponseException):
            cause = f"the reply is not valid SMTP: {error.message}"
        detail = self._clean(f"{self._server.host} failed at {stage}: {cause}")
        if stage is Stage.END:
            return Unknown(detail)
        # The library raises its base class when the server lacks STARTTLS or AUTH.
        lacking = type(error) is SMTPException
        if lacking and "STARTTLS extension" in cause:
            detail += " To send unencrypted, add ?tls=off to the url."
        return Unavailable(detail, account=lacking)

    def _clean(self, text: str) -> str:
        return clean(text, [self._server.password])


async def _command(smtp: SMTP, expected: int, *words: bytes) -> None:
    reply = await smtp.execute_command(*words)
    if reply.code // 100 != expected:
        raise SMTPResponseException(reply.code, reply.message)


ADAPTER = Smtp
