import asyncio
import socket
import threading
import time

import pytest

import healthkit
from harness.network import check, check_all, verdict, wait_for_hang_up
from harness.web import Answer
from healthkit._net import lookups
from healthkit._net.workers import Workers


@pytest.fixture
def names(monkeypatch):
    """The resolver: a function for each name, which returns its addresses."""
    known, real = {}, socket.getaddrinfo

    def getaddrinfo(host, *rest, **keys):
        return [
            each for ip in known.get(host, lambda: [host])() for each in real(ip, *rest, **keys)
        ]

    monkeypatch.setattr(socket, "getaddrinfo", getaddrinfo)
    return known


def test_a_slow_lookup_is_not_the_servers_time(names, web, raw):
    names["slow.test"] = lambda: time.sleep(2) or ["127.0.0.1"]
    quick = {"url": f"slow.test:{web().port}", "slow_after": "1.9s", "timeout": 60}
    silent = {"url": f"slow.test:{raw(wait_for_hang_up).port}", "timeout": 3}
    results = check_all("http", {"quick": quick, "silent": silent})
    assert list(map(verdict, results.values())) == ["ok/passed", "could_not_run/local_error"]


def test_hung_names_hold_few_threads_and_no_other_name(names, web, monkeypatch):
    release, threads = threading.Event(), []

    def hang():
        threads.append(threading.current_thread())
        release.wait(60)
        return ["127.0.0.1"]

    hung = {f"n{n}.test": hang for n in range(9)}
    names |= hung | {"fine.test": lambda: ["127.0.0.1"]}
    monkeypatch.setattr(lookups, "_workers", Workers(lambda: 2))
    monkeypatch.setattr(lookups, "_workers_for_unanswered", Workers(lambda: 2))
    monkeypatch.setattr(lookups, "_unanswered", set(hung))
    server = web()
    results = check_all("http", {name: {"url": name, "timeout": 1} for name in hung})
    assert {verdict(each) for each in results.values()} == {"could_not_run/local_error"}
    assert check("http", url=f"fine.test:{server.port}")
    release.set()
    for thread in list(threads):
        thread.join(60)
    assert len(threads) == 2


def test_those_who_ask_at_once_share_a_call_that_outlives_the_first():
    workers, release, calls = Workers(lambda: 4), threading.Event(), []

    async def ask():
        work = lambda: calls.append(1) or release.wait(60)  # noqa: E731
        first, second = (asyncio.create_task(workers.call("a", work)) for _ in range(2))
        await asyncio.sleep(0)
        first.cancel()
        release.set()
        return await second

    assert asyncio.run(ask()) is True and calls == [1]


@pytest.mark.parametrize(
    ("second", "wanted"),
    [
        (Answer("up"), "ok/passed"),
        (Answer("down"), "failed/unexpected_output"),
        (Answer(status=429), "could_not_run/rate_limited"),
        (lambda handler: handler.server.closing.wait(), "failed/timeout"),
    ],
)
def test_with_all_addresses_each_must_pass(names, web, second, wanted):
    names["two.test"] = lambda: ["127.0.0.1", "127.0.0.2"]
    first = web(Answer("up"))
    web(second, address=("127.0.0.2", first.port))
    keys = {"url": f"two.test:{first.port}", "ok_if": {"equals": "up"}, "timeout": 4}
    result = check("http", all_addresses=True, **keys)
    assert verdict(result) == wanted
    assert result.message.startswith("127.0.0.1, 127.0.0.2: " if result else "127.0.0.2: ")
    assert first.asked[0].headers["host"] == keys["url"]


@pytest.mark.parametrize(("kind", "keys"), [("tcp", {"tls": True}), ("tls", {})])
def test_an_address_that_is_down_fails_only_with_all_addresses(names, raw, authority, kind, keys):
    names["service.test"] = lambda: ["127.0.0.2", "127.0.0.1"]
    host = f"service.test:{raw(wait_for_hang_up, tls=authority.server()).port}"
    assert check(kind, host=host, ca_file=authority.root, **keys)
    result = check(kind, host=host, ca_file=authority.root, all_addresses=True, **keys)
    assert result.state is healthkit.State.FAILED and result.message.startswith("127.0.0.2: ")
