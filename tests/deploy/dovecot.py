"""A private Dovecot on loopback. It takes mail by LMTP, and serves it by IMAP."""

import imaplib
import signal
import socket
import tempfile
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import trustme

from tests.support.wait import until
from tidings.dev.child import Child, Command
from tidings.dev.server import free_port

USER, PASSWORD = "bounces@example.com", 'p@ss/w"ord'
_USERS = f"""\
{USER}:{{PLAIN}}{PASSWORD}::::::
ada@example.com:{{PLAIN}}pässword::::::
full@example.com:{{PLAIN}}x::::::userdb_quota_rule=*:bytes=1
"""
_CONFIG = """\
base_dir = {folder}/run
state_dir = {folder}/state
log_path = {folder}/dovecot.log
protocols = imap lmtp
listen = 127.0.0.1
ssl_cert = <{folder}/server.pem
ssl_key = <{folder}/server.pem
auth_failure_delay = 0
mail_location = maildir:{folder}/mail/%n
mail_uid = nobody
mail_gid = nogroup
mail_fsync = never
mail_plugins = quota
plugin {{
  quota = maildir
  quota_grace = 0
}}
passdb {{
  driver = passwd-file
  args = {folder}/users
}}
userdb {{
  driver = passwd-file
  args = {folder}/users
}}
service anvil {{
  chroot =
  unix_listener anvil-auth-penalty {{
    mode = 0
  }}
}}
service imap-login {{
  chroot =
  inet_listener imap {{
    port = {imap}
  }}
  inet_listener imaps {{
    port = {imaps}
  }}
}}
service lmtp {{
  inet_listener lmtp {{
    port = {lmtp}
  }}
}}
"""


@dataclass
class Dovecot:
    imap: int
    imaps: int
    lmtp: int
    # The file of the authority that signed its certificate.
    authority: Path
    maildir: Path

    @property
    def url(self):
        return f"imap://{USER}:{PASSWORD}@127.0.0.1:{self.imap}/INBOX"

    @contextmanager
    def _inbox(self):
        with imaplib.IMAP4("127.0.0.1", self.imap) as client:
            client.login(USER, PASSWORD)
            yield client

    def put(self, *mails):
        with self._inbox() as client:
            for mail in mails:
                assert client.append("INBOX", None, None, mail.encode())[0] == "OK"

    def count(self):
        with self._inbox() as client:
            return int(client.select(readonly=True)[1][0])

    def listens(self):
        with suppress(OSError), socket.create_connection(("127.0.0.1", self.imap)):
            return True


@contextmanager
def serving(program):
    """It starts only as root."""
    ports = {name: free_port() for name in ("imap", "imaps", "lmtp")}
    # Its daemons run as other users, and pytest's folders are closed to those.
    with tempfile.TemporaryDirectory() as name:
        folder, authority = Path(name), trustme.CA()
        folder.chmod(0o755)
        (folder / "mail").mkdir()
        (folder / "mail").chmod(0o777)
        (folder / "users").write_text(_USERS)
        (folder / "dovecot.conf").write_text(_CONFIG.format(folder=folder, **ports))
        authority.cert_pem.write_to_path(folder / "ca.pem")
        certificate = authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem
        certificate.write_to_path(folder / "server.pem")
        command = Command([program, "-F", "-c", folder / "dovecot.conf"], folder)
        child = Child(command, signal.SIGTERM, folder / "pid", folder / "master.log")
        try:
            server = Dovecot(**ports, authority=folder / "ca.pem", maildir=folder / "mail/bounces")
            until(lambda: server.listens() or not child.running)
            assert child.running, (folder / "master.log").read_text()
            yield server
        finally:
            child.kill()
