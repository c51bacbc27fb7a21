import asyncio
import email.utils
import subprocess
import sys
import time

import pytest

import healthkit
from harness.web import hang_up
from healthkit_plugins.net import client


def fault_of(url, **options):
    async def post():
        async with client.request("POST", url, body=b"hello", **options):
            pass

    with pytest.raises(healthkit.Fault) as raised:
        asyncio.run(post())
    return raised.value


def test_a_request_that_never_left_is_told_from_a_lost_reply(web, closed_port, authority):
    assert isinstance(fault_of(f"http://127.0.0.1:{closed_port}"), client.NotSent)
    assert isinstance(fault_of(web(tls=authority.server()).url), client.NotSent)
    assert isinstance(fault_of("nonsense"), client.NotSent)
    assert isinstance(fault_of(web().url, headers={"X": "a\nb"}), client.NotSent)
    assert not isinstance(fault_of(web(hang_up).url), client.NotSent)


@pytest.mark.parametrize(
    ("value", "seconds"), [("3", 3), ("0.5", 0.5), ("-1", 0), ("nan", None), ("soon", None)]
)
def test_retry_after_is_read_as_seconds(value, seconds):
    assert client.retry_after({"retry-after": value}) == seconds


def test_retry_after_may_be_a_date():
    date = email.utils.formatdate(time.time() + 86400, usegmt=True)
    assert client.retry_after({"retry-after": date}) == pytest.approx(86400, rel=0.01)


def test_nothing_is_left_open_when_the_loop_ends(web, authority):
    urls = [web().url, web(tls=authority.server()).url]
    script = (
        "import healthkit\n"
        f"for url in {urls}:\n"
        "    assert healthkit.run_check(dict(kind='http', url=url, verify=False, timeout=60))"
    )
    command = [sys.executable, "-W", "always", "-c", script]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
