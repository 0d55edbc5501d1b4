"""A private Postfix on loopback. It has no SMTP client, so mail that it takes stays here."""

import re
import signal
import tempfile
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from tests.support.wait import until
from tidings.dev.child import Child, Command
from tidings.dev.server import free_port

_SERVICES = """\
127.0.0.1:{port} inet n - n - - smtpd
cleanup unix n - n - 0 cleanup
qmgr unix n - n 300 1 qmgr
rewrite unix - - n - - trivial-rewrite
bounce unix - - n - 0 bounce
defer unix - - n - 0 bounce
trace unix - - n - 0 bounce
proxymap unix - - n - - proxymap
discard unix - - n - - discard
lmtp unix - - n - - lmtp
scache unix - - n - 1 scache
anvil unix - - n - 1 anvil
postlog unix-dgram n - n - 1 postlogd
"""
_SETTINGS = {
    "compatibility_level": "3.6",
    "myhostname": "mail.shop.example",
    "inet_interfaces": "127.0.0.1",
    "inet_protocols": "ipv4",
    "mynetworks": "127.0.0.1",
    "mydestination": "",
    "alias_maps": "",
    "smtpd_peername_lookup": "no",
    "in_flow_delay": "0",
    "message_size_limit": "20000000",
    **{f"{kind}_transport": "discard" for kind in ("default", "local", "relay", "virtual")},
    "virtual_mailbox_domains": "shop.example",
    "virtual_mailbox_maps": "inline:{shop@shop.example=shop}",
}


@dataclass
class Postfix:
    port: int
    log: Path

    def config(self, **keys):
        url = f"smtp://127.0.0.1:{self.port}"
        return {"type": "smtp", "url": url, "from": "shop@shop.example"} | keys

    def taken(self):
        """The recipient of each message that it has taken."""
        return re.findall(r"to=<(.+?)>.* status=sent", self.log.read_text())


@contextmanager
def serving(program, **settings):
    """`settings` are laid over those of main.cf. Postfix starts only as root."""
    port = free_port()
    # Its daemons run as another user, and pytest's folders are closed to those.
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        folder.chmod(0o755)
        config, log = folder / "config", folder / "mail.log"
        for each in (config, folder / "queue"):
            each.mkdir()
        places = {
            "queue_directory": folder / "queue",
            "data_directory": folder / "data",
            "maillog_file": log,
            "maillog_file_prefixes": folder,
        }
        lines = (f"{key} = {value}\n" for key, value in (_SETTINGS | places | settings).items())
        (config / "main.cf").write_text("".join(lines))
        (config / "master.cf").write_text(_SERVICES.format(port=port))
        # This makes the queue's folders.
        Command([program, "-c", config, "check"], folder).run()
        postconf = [Path(program).with_name("postconf"), "-c", config, "-h", "daemon_directory"]
        master = Path(Command(postconf, folder).run().strip(), "master")
        command = Command([master, "-c", config], folder)
        child = Child(command, signal.SIGTERM, folder / "pid", folder / "master.log")
        try:
            until(lambda: log.exists() and "daemon started" in log.read_text())
            yield Postfix(port, log)
        finally:
            child.stop()
