import subprocess
import sys

import pytest

from harness.notifying import events, notifier


@pytest.mark.parametrize("closed", [">&-", "<&- >&- 2>&-"])
def test_a_run_without_stdout_still_alerts(box, web, closed):
    chat = web()
    down = '[checks.it]\nkind = "command"\ncommand = "echo down"\nfailed_if.line = "down"'
    box.config(down, 'ok_if.line = "up"', notifier("chat", chat.url))
    script = f'exec "$0" -m healthkit run --act {closed}'
    done = subprocess.run(["sh", "-c", script, sys.executable], cwd=box.folder, env=box.env)
    assert (done.returncode, events(chat)) == (2, ["failed"])
