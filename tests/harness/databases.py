"""Real PostgreSQL, MariaDB and Redis servers on loopback, each with a scratch folder."""

import contextlib
import glob
import os
import shutil
import signal
import subprocess
import tempfile

from harness.basics import accepts, eventually, need, unused_port

PASSWORD = "made-up-p@ss:wörd"


@contextlib.contextmanager
def running(command, is_ready, stop=signal.SIGKILL, **options):
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, **quiet, **options) as server:
        try:
            eventually(lambda: server.poll() is not None or is_ready(), 90)
            assert server.poll() is None, f"{command[0]} did not start"
            yield
        finally:
            server.send_signal(stop)


def _output(command, **options):
    return subprocess.run(command, capture_output=True, text=True, **options).stdout.strip()


class Postgres:
    """The user `app` owns the table `jobs`, and `limited` may open no connection."""

    def __init__(self):
        self.port = unused_port()
        self.url = f"postgresql://app@127.0.0.1:{self.port}/postgres"

    @staticmethod
    def _program(name):
        return max(glob.glob(f"/usr/lib/postgresql/*/bin/{name}"), default=None) or need(name)

    def ask(self, query):
        where = ["-h", self.folder, "-p", str(self.port), "postgres", "admin"]
        return _output([self._program("psql"), "-XAtq", "-c", query, *where])

    def configure(self, setting, value):
        self.ask(f"ALTER SYSTEM SET {setting} = {value}")
        self.ask("SELECT pg_reload_conf()")
        eventually(lambda: self.ask(f"SHOW {setting}") == value)

    @contextlib.contextmanager
    def running(self, authority):
        with tempfile.TemporaryDirectory() as self.folder:
            owner = {"cwd": self.folder}
            files = [shutil.copy(path, self.folder) for path in authority.issue()]
            os.chmod(files[1], 0o600)
            if os.geteuid() == 0:  # it refuses to run as root
                owner["user"] = "nobody"
                for path in (self.folder, *files):
                    shutil.chown(path, "nobody")
            initdb = [self._program("initdb"), "-N", "-U", "admin", "-E", "UTF8", "--no-locale"]
            initdb += ["-D", "data", "--auth-local=trust", "--auth-host=scram-sha-256"]
            subprocess.run(initdb, check=True, capture_output=True, **owner)
            server = [self._program("postgres"), "-D", "data", "-h", "127.0.0.1", "-F"]
            server += ["-p", str(self.port), "-k", self.folder]
            server += [f"--ssl_cert_file={files[0]}", f"--ssl_key_file={files[1]}"]
            with running(server, lambda: self.ask("SELECT 1"), signal.SIGQUIT, **owner):
                self.ask(f"""
                    CREATE USER app PASSWORD '{PASSWORD}';
                    CREATE USER limited PASSWORD '{PASSWORD}' CONNECTION LIMIT 0;
                    CREATE TABLE private (id int);
                    CREATE TABLE jobs (id int, queue text);
                    INSERT INTO jobs VALUES (1, 'mail'), (2, 'orders');
                    ALTER TABLE jobs OWNER TO app""")
                yield self


class MariaDb:
    """As `Postgres`. It offers TLS."""

    def __init__(self):
        self.port = unused_port()
        self.url = f"mysql://app@127.0.0.1:{self.port}/shop"

    def ask(self, query):
        client = [need("mariadb"), "--no-defaults", "-uroot", "--default-character-set=utf8mb4"]
        return _output([*client, "-S", f"{self.folder}/socket", "-Nse", query])

    @contextlib.contextmanager
    def running(self, authority):
        with tempfile.TemporaryDirectory() as self.folder:
            shared = ["--no-defaults", f"--datadir={self.folder}/data", "--skip-name-resolve"]
            shared += ["--innodb-log-file-size=4M", "--innodb-buffer-pool-size=16M"]
            shared += ["--user=root"] if os.geteuid() == 0 else []
            install = [need("mariadb-install-db"), *shared, "--skip-test-db"]
            install += ["--auth-root-authentication-method=normal"]
            subprocess.run(install, check=True, capture_output=True)
            chain, key = authority.issue()
            server = [need("mariadbd"), *shared, "--bind-address=127.0.0.1", f"--port={self.port}"]
            server += [f"--socket={self.folder}/socket", f"--ssl-cert={chain}", f"--ssl-key={key}"]
            with running(server, lambda: self.ask("SELECT 1")):
                self.ask(f"""
                    CREATE DATABASE shop; CREATE DATABASE other;
                    CREATE TABLE other.private (id int);
                    CREATE USER app IDENTIFIED BY '{PASSWORD}';
                    CREATE USER limited IDENTIFIED BY '{PASSWORD}' WITH MAX_USER_CONNECTIONS -1;
                    GRANT ALL ON shop.* TO app, limited; GRANT FILE ON *.* TO app;
                    CREATE TABLE shop.jobs (id int, queue text);
                    INSERT INTO shop.jobs VALUES (1, 'mail'), (2, 'orders')""")
                yield self


class Redis:
    def __init__(self):
        self.port, self.tls_port = unused_port(), unused_port()
        self.url = f"redis://127.0.0.1:{self.port}"

    def ask(self, *command):
        environment = os.environ | {"REDISCLI_AUTH": PASSWORD}
        return _output([need("redis-cli"), "-p", str(self.port), *command], env=environment)

    @contextlib.contextmanager
    def running(self, authority, *settings):
        chain, key = authority.issue()
        server = [need("redis-server"), "--bind", "127.0.0.1", "--port", str(self.port)]
        server += ["--requirepass", PASSWORD, "--save", "", "--tls-port", str(self.tls_port)]
        server += ["--tls-cert-file", chain, "--tls-key-file", key, "--tls-auth-clients", "no"]
        with running([*server, *settings], lambda: accepts(self.port), cwd=os.path.dirname(chain)):
            yield self
