import plistlib
import subprocess

from harness.basics import need
from harness.prometheus import EXAMPLES
from harness.sandbox import HEALTHKIT

FOLDER = EXAMPLES / "services"


def test_the_systemd_unit_verifies_and_spares_what_restart_started(box):
    (box.folder / ".local/bin").mkdir(parents=True)
    (box.folder / ".local/bin/healthkit").symlink_to(HEALTHKIT)
    unit = FOLDER / "healthkit.service"
    done = subprocess.run(
        [need("systemd-analyze"), "--user", "verify", unit],
        env=box.env | {"XDG_RUNTIME_DIR": str(box.folder)},
        capture_output=True,
        text=True,
    )
    # An unknown key or value is only a warning, which names the unit.
    assert (done.returncode, unit.name in done.stderr) == (0, False), done.stderr
    assert "KillMode=process" in unit.read_text().splitlines()


def test_the_launchd_file_starts_serve_with_a_log_and_spares_what_restart_started(box):
    agent = plistlib.loads((FOLDER / "local.healthkit.plist").read_bytes())
    assert agent["KeepAlive"] is agent["AbandonProcessGroup"] is True
    box.write(".local/bin/healthkit", '#!/bin/sh\necho "$@" >&2').chmod(0o755)
    box.write("Library/Logs/healthkit.log", "earlier\n")
    subprocess.run(agent["ProgramArguments"], env=box.env, check=True)
    assert box.lines("Library/Logs/healthkit.log") == ["earlier", "serve"]
