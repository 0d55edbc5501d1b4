"""A real SMTP server (aiosmtpd) on the test's event loop, with the stand-ins' faults."""

import asyncio
from email import message_from_bytes, policy

from aiosmtpd.smtp import SMTP

from tidings.testing.standin import Fault, Received, StandIn

_REPLIES = {
    Fault.THROTTLE: "454 4.7.0 Throttling failure: Maximum sending rate exceeded",
    Fault.SERVER_ERROR: "451 4.3.0 Temporary system problem",
    Fault.BAD_CREDENTIAL: "530 5.7.0 Authentication required",
    Fault.GARBAGE: b"\xff\x00<html>",
}


class SmtpStandIn(StandIn):
    """`Received.payload` is the parsed message; `envelopes` holds what was on the wire.

    `replies` maps MAIL, RCPT, DATA or an address to a reply that replaces the usual one.
    """

    type = "smtp"

    def __init__(self, *, port=0, implicit_tls=None, **options):
        super().__init__(port=port)
        self.envelopes, self.connections, self.replies = [], [], {}
        self._implicit_tls, self._options = implicit_tls, options

    @property
    def url(self):
        return f"smtp://127.0.0.1:{self.port}"

    def config(self):
        return {"type": "smtp", "url": self.url, "from": "Shop <shop@example.com>"}

    async def start(self, stack):
        def connection():
            self.connections.append(SMTP(self, hostname="localhost", **self._options))
            return self.connections[-1]

        server = await asyncio.get_running_loop().create_server(
            connection, "127.0.0.1", self.port, ssl=self._implicit_tls
        )
        self.port = server.sockets[0].getsockname()[1]
        stack.push_async_callback(self.disconnect)
        stack.callback(server.close)

    async def disconnect(self):
        for each in self.connections:
            if each.transport:
                each.transport.abort()
        await asyncio.sleep(0)

    async def handle_MAIL(self, server, session, envelope, address, options):
        if "MAIL" not in self.replies:
            envelope.mail_from, envelope.mail_options = address, options
        return self.replies.get("MAIL", "250 OK")

    async def handle_RCPT(self, server, session, envelope, address, options):
        if reply := self.replies.get(address) or self.replies.get("RCPT"):
            return reply
        if not envelope.rcpt_tos:
            envelope.met = self.offer(Received(address=address, text=""))
            if envelope.met[0] is Fault.BAD_ADDRESS:
                return "550 5.1.1 User unknown"
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        fault, seconds = envelope.met
        if reply := _REPLIES.get(fault) or self.replies.get("DATA"):
            return reply
        if fault is Fault.HANG:
            await asyncio.Event().wait()
        parsed = message_from_bytes(envelope.content, policy=policy.default)
        body = parsed.get_body(("plain", "html"))
        self.envelopes.append(envelope)
        self.take(
            Received(
                address=envelope.rcpt_tos[0],
                title=str(parsed["subject"] or ""),
                text=body.get_content().replace("\r\n", "\n").removesuffix("\n"),
                delivery_id=parsed["message-id"].lstrip("<").partition("@")[0],
                provider_id=str(parsed["message-id"]),
                payload=parsed,
                headers={name.lower(): value for name, value in parsed.raw_items()},
            )
        )
        if fault is Fault.SLOW:
            await asyncio.sleep(seconds)
        elif fault is Fault.DROP:
            server.transport.abort()
        while fault in (Fault.DRIP, Fault.HUGE):
            await server.push("250-" + "x" * (1 if fault is Fault.DRIP else 2**16))
            await asyncio.sleep(0.02)
        return "250 OK"
