"""Steady load with reloads and slow scrapers: nothing may grow."""

import collections
import contextlib
import signal
import socket
import statistics
import time

import psutil

from harness.basics import eventually
from harness.faults import FULL
from harness.web import Answer

SECONDS, EACH = (600, 40) if FULL else (6, 3)
ROUND_SECONDS = 5 if FULL else 0.5
RULES = 'ok_if.line = "up"\nfailed_if.line = "down"'
# A sample can catch a run in flight, so a little more is not yet growth.
ROOM = {"megabytes": 5, "threads": 3, "descriptors": 10, "children": 4}


def configuration(round_number, url, chat):
    """Each round, some checks stay, some change and some are replaced."""
    kinds = {
        "web": f'kind = "http"\nurl = "{url}"',
        "flaps": 'kind = "command"\ncommand = "cat answer"',
        "changes": f'kind = "command"\ncommand = "echo up # {round_number}"',
        f"new{round_number}-": f'kind = "http"\nurl = "{url}/{round_number}"',
    }
    checks = [
        f"[checks.{name}{n}]\n{body}\n{RULES}" for name, body in kinds.items() for n in range(EACH)
    ]
    hung = f'[checks.hung]\nkind = "command"\ncommand = "sleep 60 & wait"\ntimeout = 1\n{RULES}'
    return (
        "[defaults]\ninterval = 1",
        hung,
        *checks,
        f'[notify.chat]\nkind = "webhook"\nurl = "{chat}"',
    )


def slow_scraper(address):
    """Asks for the metrics, and never reads them."""
    client = socket.socket()
    client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1024)
    client.connect((address.split(":")[0], int(address.split(":")[1])))
    client.sendall(b"GET /metrics HTTP/1.1\r\nHost: here\r\n\r\n")
    return client


def sample(daemon):
    return {
        "megabytes": daemon.memory_info().rss / 1e6,
        "threads": daemon.num_threads(),
        "descriptors": daemon.num_fds(),
        "children": len(daemon.children(recursive=True)),
    }


def test_memory_threads_descriptors_and_children_stay_flat(box, web):
    url, chat = web(Answer("up")).url, web().url
    box.write("answer", "up")
    box.config(*configuration(0, url, chat))
    served = box.serve()
    daemon, samples = psutil.Process(served.process.pid), []
    scrapers = collections.deque(slow_scraper(served.address) for _ in range(10))
    for number in range(1, round(SECONDS / ROUND_SECONDS) + 1):
        box.config(*configuration(number, url, chat))
        box.write("answer", "up" if number % 2 else "down")
        served.process.send_signal(signal.SIGHUP)
        eventually(lambda number=number: served.stderr.count("reloaded") >= number)
        scrapers.popleft().close()
        scrapers.append(slow_scraper(served.address))
        assert served.get("/").status == served.get("/metrics").status == 200
        for _ in range(5):
            time.sleep(ROUND_SECONDS / 5)
            with contextlib.suppress(psutil.NoSuchProcess):
                samples.append(sample(daemon))
    quarter = len(samples) // 4
    for name, room in ROOM.items():
        early, late = (
            statistics.quantiles([each[name] for each in part])[0]
            for part in (samples[quarter : 2 * quarter], samples[-quarter:])
        )
        print(f"{name}: {early:.1f} in the second quarter, {late:.1f} in the last")
        assert late <= early + room
    for scraper in scrapers:
        scraper.close()
    assert served.stop() == 0
