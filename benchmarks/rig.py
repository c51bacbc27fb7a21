"""What the benchmarks share: starting programs on loopback, counting their CPU, and reporting."""

import contextlib
import http.client
import os
import resource
import shutil
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import psutil

HEALTHKIT = str(Path(sys.executable).with_name("healthkit"))
DESCRIPTORS = 1024
ROUNDS = 3


def program(name: str, package: str) -> str:
    found = shutil.which(name, path=f"{os.environ['PATH']}:/usr/sbin")
    return found or sys.exit(f"{name} is not installed (Debian: {package})")


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as server:
        return int(server.getsockname()[1])


def get(port: int, path: str, headers: dict[str, str] | None = None) -> bytes:
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port, timeout=30)) as link:
        link.request("GET", path, headers=headers or {})
        return link.getresponse().read()


@contextlib.contextmanager
def scratch() -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as folder:
        yield Path(folder)


@contextlib.contextmanager
def running(command: list[str], port: int | None = None) -> Iterator[psutil.Process]:
    """A program with 1,024 descriptors, once it listens on its port."""

    def limit() -> None:
        resource.setrlimit(resource.RLIMIT_NOFILE, (DESCRIPTORS, DESCRIPTORS))

    quiet = subprocess.DEVNULL
    env = {"PATH": os.defpath, "HOME": tempfile.gettempdir()}
    with subprocess.Popen(command, stdout=quiet, stderr=quiet, env=env, preexec_fn=limit) as child:
        try:
            while port and not _listens(port):
                if child.poll() is not None:
                    sys.exit(f"{command[0]} did not start")
                time.sleep(0.05)
            yield psutil.Process(child.pid)
        finally:
            child.terminate()


def _listens(port: int) -> bool:
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


@contextlib.contextmanager
def serving(config: str) -> Iterator[tuple[psutil.Process, int]]:
    with scratch() as folder:
        (folder / "healthkit.toml").write_text(config)
        port = free_port()
        places = ["--config", str(folder), "--state-dir", str(folder / "state")]
        with running(
            [HEALTHKIT, "serve", "--listen", f"127.0.0.1:{port}", *places], port
        ) as daemon:
            yield daemon, port


@contextlib.contextmanager
def nginx() -> Iterator[str]:
    """The URL of a page that says {"status": "up"}."""
    with scratch() as folder:
        port = free_port()
        paths = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
        (folder / "nginx.conf").write_text(
            f"daemon off; pid {folder}/pid; events {{ worker_connections 1000; }}"
            f"http {{ access_log off; {''.join(f'{each}_temp_path {folder};' for each in paths)}"
            f"server {{ listen 127.0.0.1:{port} backlog=4096;"
            """location / { return 200 '{"status": "up"}'; } } }"""
        )
        command = [program("nginx", "nginx-light"), "-e", "stderr", "-c", f"{folder}/nginx.conf"]
        with running(command, port):
            yield f"http://127.0.0.1:{port}/health"


def http_checks(count: int, url: str, interval: str, prefix: str = "web") -> str:
    rule = 'ok_if.regex = \'"status": "up"\''
    return "".join(
        f'[checks.{prefix}{n}]\nkind = "http"\nurl = "{url}"\ninterval = "{interval}"\n{rule}\n'
        for n in range(count)
    )


def cpu(process: psutil.Process) -> float:
    """User and system seconds, with those of the children that it has reaped."""
    return float(sum(process.cpu_times()[:4]))


def attempts(page: bytes, prefix: str = "") -> tuple[int, int]:
    """From a scrape: how many attempts were ok, and how many were not."""
    start = f'healthkit_check_attempts_total{{check="{prefix}'.encode()
    counts = [0, 0]
    for line in page.split(b"\n"):
        if line.startswith(start):
            counts[b'state="ok"' not in line] += int(float(line.rpartition(b" ")[2]))
    return counts[0], counts[1]


def scrape_for(port: int, seconds: float, every: float = 1.0) -> bytes:
    """Scrape steadily, and return the last page."""
    start, page = time.monotonic(), b""
    for tick in range(1, round(seconds / every) + 1):
        time.sleep(max(start + tick * every - time.monotonic(), 0))
        page = get(port, "/metrics")
    return page


def medians(*sides: Callable[[], float]) -> list[float]:
    """The sides take turns, so that a drift of the machine hits all alike."""
    rounds = [[side() for side in sides] for _ in range(ROUNDS)]
    return [statistics.median(column) for column in zip(*rounds, strict=True)]


def compare(what: str, ours: float, peer: str, theirs: float, limit: float) -> bool:
    ratio = ours / theirs
    figures = f"{ours * 1e3:.3g} ms against {theirs * 1e3:.3g} ms for {peer}"
    print(f"{what}: {figures}; ratio {ratio:.3g} (at most {limit})", flush=True)
    return ratio <= limit
