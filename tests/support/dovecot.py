"""Runs a private Dovecot IMAP server for a test."""

import getpass
import imaplib
import os
import shutil
import socket
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

from tests.support.smtp import Certificates, find_free_port

USER = "support"
PASSWORD = "p@ss w0rd"

CONFIG_TEMPLATE = """
base_dir = {directory}/run
state_dir = {directory}/state
log_path = {directory}/log
protocols = imap
listen = 127.0.0.1
default_internal_user = {internal_user}
default_internal_group = {internal_group}
default_login_user = {login_user}
first_valid_uid = 1
auth_mechanisms = plain xoauth2
auth_failure_delay = 0
ssl_cert = <{certificate}
ssl_key = <{certificate}
mail_location = maildir:{directory}/mail
passdb {{
  driver = static
  mechanisms = plain
  args = password=%{{env:PASSWORD}}
}}
{oauth_passdb}
import_environment = PASSWORD
userdb {{
  driver = static
  args = uid={internal_user} gid={internal_group} home={directory}/mail
}}
namespace inbox {{
  inbox = yes
  mailbox "Sent Items" {{
    special_use = \\Sent
    auto = create
  }}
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
    port = {port}
  }}
  inet_listener imaps {{
    port = {tls_port}
  }}
}}
"""
OAUTH_PASSDB_TEMPLATE = "passdb {{\n driver = oauth2\n mechanisms = xoauth2\n args = {path}\n}}"


class Dovecot:
    def __init__(self, directory):
        self.directory = directory
        self.port, self.tls_port = find_free_port(), find_free_port()
        self.certificates = Certificates(directory)

    def connect_client(self):
        client = imaplib.IMAP4("127.0.0.1", self.port)
        client.login(USER, PASSWORD)
        return client

    def append_message(self, content, folder="INBOX", flags=None, received_at=None):
        internal_date = received_at and imaplib.Time2Internaldate(received_at)
        with self.connect_client() as client:
            status, _ = client.append(folder, flags, internal_date, content)
        assert status == "OK"

    def fetch_messages(self, folder="INBOX"):
        """Return the flags and the bytes of each message in `folder`."""
        with self.connect_client() as client:
            message_count = int(client.select(f'"{folder}"', readonly=True)[1][0])
            responses = client.fetch("1:*", "(FLAGS BODY.PEEK[])")[1] if message_count else []
        return [
            (imaplib.ParseFlags(response[0]), response[1])
            for response in responses
            if isinstance(response, tuple)
        ]

    def reset_uids(self):
        """Delete the indexes, so that the server assigns new UIDs as it does after a restore or migration."""
        for pattern in ("dovecot-uidlist", "dovecot.index*", "dovecot.list.index*"):
            for path in (self.directory / "mail").glob(pattern):
                path.unlink()


@contextmanager
def run_dovecot(introspection_url=None):
    """Start a server. With the URL of a token introspection endpoint, it also accepts XOAUTH2."""
    executable = shutil.which("dovecot") or shutil.which("dovecot", path="/usr/sbin")
    if not executable:
        pytest.skip("install Dovecot 2.3 to test IMAP")
    with TemporaryDirectory() as directory:
        server = Dovecot(Path(directory))
        process = subprocess.Popen(
            [executable, "-F", "-c", _write_config(server, introspection_url)], env={"PASSWORD": PASSWORD}
        )
        try:
            while not _is_listening(server.port):
                assert process.poll() is None, "Dovecot did not start"
                time.sleep(0.02)
            yield server
        finally:
            process.terminate()
            process.wait()


def _write_config(server, introspection_url):
    import grp

    directory, is_root = server.directory, os.geteuid() == 0
    internal_user = "dovecot" if is_root else getpass.getuser()
    directory.chmod(0o755)
    (directory / "mail").mkdir()
    shutil.chown(directory / "mail", internal_user)
    (directory / "oauth").write_text(
        f"introspection_url = {introspection_url}\nintrospection_mode = post\nforce_introspection = yes\n"
    )
    (directory / "dovecot.conf").write_text(
        CONFIG_TEMPLATE.format(
            directory=directory,
            internal_user=internal_user,
            internal_group="dovecot" if is_root else grp.getgrgid(os.getgid()).gr_name,
            login_user="dovenull" if is_root else internal_user,
            certificate=server.certificates.server_file,
            oauth_passdb=OAUTH_PASSDB_TEMPLATE.format(path=directory / "oauth") if introspection_url else "",
            port=server.port,
            tls_port=server.tls_port,
        )
    )
    return directory / "dovecot.conf"


def _is_listening(port):
    with socket.socket() as client_socket:
        return client_socket.connect_ex(("127.0.0.1", port)) == 0
