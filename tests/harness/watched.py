"""Real processes to watch, and runs that share a store without starting healthkit each time."""

import asyncio
import contextlib
import json

import psutil

from harness.basics import eventually, is_alive
from healthkit._config.choosing import select
from healthkit._config.loading import load_config
from healthkit._config.selector import Selector
from healthkit._monitor.acting import ActingEngine
from healthkit._monitor.engine import Engine
from healthkit._monitor.once import run_once

# It empties its log as it starts. After SIGTERM it lingers for as long as the file `linger` is
# there, and then says goodbye in the log, whoever is using it by then.
HOST = """
    trap 'touch asked; while [ -e linger ]; do sleep 0.05; done; echo "[host] shutdown" >>host.log; exit' TERM
    [ -e deaf ] && trap '' TERM
    for old in $(cat starts 2>/dev/null); do
        case $(ps -o stat= -p $old) in ""|Z*) ;; *) echo $old >>beside; esac
    done
    [ -e silent ] || { : >host.log; echo "[host] connected" >>host.log; }
    [ -e no-pid-file ] || { echo $$ >pid.new; mv pid.new host.pid; }
    echo $$ >>starts
    for _ in $(seq 2400); do sleep 0.05; done
"""  # noqa: E501
CHECK = r"""
    [checks.host]
    kind = "log"
    path = "host.log"
    alive = ["connected"]
    dead = ["giving up", "shutdown"]
    ignore = ['^\[chat\]']
    only = ['^']
    timeout = "60s"
"""


class Watched:
    def __init__(self, box):
        self.box, self.folder = box, box.folder
        self.host = str(box.tool("host", HOST))

    def configure(self, *parts, **restart):
        table = [f"{key} = {json.dumps(value)}" for key, value in restart.items()]
        self.box.config(*parts, *(["[checks.host.restart]", *table] if restart else []))

    def launch(self):
        """Start the host by hand."""
        count = len(self.starts)
        process = self.box.start(self.host)
        self.wait_for_starts(count + 1)
        return process

    @property
    def starts(self):
        return [int(pid) for pid in self.box.lines("starts")]

    def wait_for_starts(self, count):
        eventually(lambda: len(self.starts) >= count)

    @property
    def running(self):
        return [is_alive(pid) for pid in self.starts]

    def say(self, text, name="host.log"):
        with open(self.folder / name, "ab") as log:
            log.write(text if isinstance(text, bytes) else f"{text}\n".encode())

    def look(self, *, act=False, meanwhile=lambda: None):
        """One run of the check, as `state/reason`. `meanwhile` comes between it and its actions."""

        async def run():
            engine = (ActingEngine if act else Engine)(self.box.state)
            try:
                config = load_config(self.folder / "healthkit.toml")
                await engine.configure(config)
                [status] = await run_once(engine, select(config, Selector()))
                meanwhile()
                await engine.reporters.finish()
                if act:
                    await engine.outbox.deliver_once(engine.outbox.senders)
                return status.result
            finally:
                engine.close()

        self.result = asyncio.run(run())
        return f"{self.result.state}/{self.result.reason}"

    def close(self):
        """End the hosts that healthkit started. One with a reused id works in another folder."""
        for pid in self.starts:
            with contextlib.suppress(psutil.Error):
                process = psutil.Process(pid)
                if process.cwd() == str(self.folder.resolve()):
                    process.kill()


def watching(box):
    """For `watched = pytest.fixture(watching)`."""
    watched = Watched(box)
    yield watched
    (box.folder / "linger").unlink(missing_ok=True)
    box.close()  # first, so that no daemon is left to start another
    watched.close()
