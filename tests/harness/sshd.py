"""A real OpenSSH server on loopback, with scratch keys."""

import contextlib
import getpass
import os
import subprocess

from harness.basics import accepts, eventually, need, unused_port


class Sshd:
    """Each key in `forced` is a further client key, for which the server runs that command."""

    def __init__(self, folder, forced=None):
        self.folder, self.port = folder, unused_port()
        forced = forced or {}
        for name in ("host", "client", "stranger", *forced):
            keygen = [need("ssh-keygen"), "-q", "-t", "ed25519", "-N", "", "-f", folder / name]
            subprocess.run(keygen, check=True)
        keys = [self.public("client")]
        for name, script in forced.items():
            (folder / f"{name}.sh").write_text(script)
            keys.append(f'command="sh {folder}/{name}.sh" {self.public(name)}')
        (folder / "authorized_keys").write_text("".join(keys))
        (folder / "known_hosts").write_text(self.known_as("host"))
        (folder / "banner").write_text("Unauthorized? Connection refused.\nstate: running\n")
        (folder / "sshd_config").write_text(
            f"ListenAddress 127.0.0.1:{self.port}\nHostKey {folder}/host\nBanner {folder}/banner\n"
            f"AuthorizedKeysFile {folder}/authorized_keys\nSetEnv HOME={folder}\n"
            "PidFile none\nStrictModes no\nUsePAM no\nMaxStartups 100\n"
            "AuthenticationMethods publickey\nKexAlgorithms curve25519-sha256\n"
            # Newer servers turn away an address after a few failed logins.
            + ("PerSourcePenalties no\n" if _knows("PerSourcePenalties", folder) else "")
        )

    def public(self, name):
        return (self.folder / f"{name}.pub").read_text()

    def known_as(self, name):
        """A known_hosts line that gives this server that key."""
        return f"[127.0.0.1]:{self.port} {self.public(name)}"

    def table(self, key="client", **more):
        """An ssh check of this server that uses nothing of the user's own."""
        return {
            "kind": "ssh",
            "host": "127.0.0.1",
            "port": self.port,
            "user": getpass.getuser(),
            "identity_file": str(self.folder / key),
            "known_hosts_file": str(self.folder / "known_hosts"),
            "ssh_config": os.devnull,
            "options": ["IdentityAgent=none"],
            "timeout": "60s",
        } | more

    def client_config(self):
        """An ssh_config in which any alias leads to this server."""
        return (
            f"Host *\nHostName 127.0.0.1\nPort {self.port}\nIdentityFile {self.folder}/client\n"
            f"UserKnownHostsFile {self.folder}/known_hosts\nIdentityAgent none\nBatchMode yes\n"
        )

    @contextlib.contextmanager
    def running(self):
        log = self.folder / "sshd.log"
        command = [need("sshd"), "-D", "-E", log, "-f", self.folder / "sshd_config"]
        with subprocess.Popen(command) as server:
            try:
                eventually(lambda: server.poll() is not None or accepts(self.port))
                assert server.poll() is None, log.read_text()
                yield self
            finally:
                server.terminate()


def _knows(option, folder):
    if os.geteuid() == 0:
        os.makedirs("/run/sshd", exist_ok=True)  # as root, sshd insists on it even for a trial
    trial = [need("sshd"), "-t", "-f", os.devnull, "-h", folder / "host", "-o", f"{option}=no"]
    return subprocess.run(trial, capture_output=True).returncode == 0
