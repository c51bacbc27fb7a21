"""Waiting, ports, requests and processes."""

import http.client
import os
import shutil
import socket
import time
from typing import NamedTuple
from urllib.parse import urlsplit

import psutil
import pytest

HELP_DUMP = """\
Usage: ferry [OPTIONS] COMMAND [ARGS]...

Options:
  -v, --verbose  Say more.
  -h, --help     Show this text.

Commands:
  status   Print the state: running or stopped.
  whoami   Print the user: name and host.
"""
LOGIN_NOTICE = "Not logged in · Please run /login"


def eventually(condition, patience=30):
    """Poll until `condition()` is truthy, and return its value. The limit only ends a hang."""
    give_up = time.monotonic() + patience
    while time.monotonic() < give_up:
        if value := condition():
            return value
        time.sleep(0.03)
    raise AssertionError(f"still not so after {patience} s")


def need(program):
    """The path of a system program; the test is skipped, with its name, if it is missing."""
    extra = ["/usr/sbin", "/sbin", "/usr/lib/nagios/plugins"]
    found = shutil.which(program, path=os.pathsep.join([os.environ["PATH"], *extra]))
    return found or pytest.skip(f"{program} is not installed")


def unused_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def accepts(port):
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


def is_alive(pid):
    try:
        return psutil.Process(int(pid)).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


class Reply(NamedTuple):
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    @property
    def text(self):
        return self.body.decode()


def request(url, method="GET", body=None, headers=None):
    parts = urlsplit(url)
    connection = http.client.HTTPConnection(parts.netloc, timeout=60)
    try:
        connection.request(method, url.partition(parts.netloc)[2] or "/", body, headers or {})
        reply = connection.getresponse()
        return Reply(reply.status, reply.headers, reply.read())
    finally:
        connection.close()
