"""What `init --service` prints: a file that has a service manager run this install."""

import os
import plistlib
import re
import sys
from pathlib import Path

import click

from healthkit._config.paths import Paths

_UNIT = """\
# A user service, so that checks see your logins. To install it:
#   mkdir -p ~/.config/systemd/user
#   healthkit init --service >~/.config/systemd/user/healthkit.service
#   systemctl --user enable --now healthkit
#   loginctl enable-linger     (to keep it running while you are logged out)

[Unit]
Description=healthkit
StartLimitIntervalSec=0

[Service]
Type=exec
ExecStart={serve}
# The first line makes `systemctl reload` fail for a bad configuration, and say why.
ExecReload={validate}
ExecReload=/bin/sh -c 'kill -HUP $MAINPID'
Restart=always
RestartSec=5
# A service does not get your shell's variables. Put secrets in this file, as NAME=value.
Environment={path}
EnvironmentFile=-{secrets}
# What a check's `restart` has started must outlive healthkit, which ends its checks itself.
KillMode=process
# Nor should healthkit be stopped because one of those ran out of memory.
OOMPolicy=continue

[Install]
WantedBy=default.target
"""
_AGENT_HELP = """\
<!--
  A launch agent, so that checks see your logins and keychain. To install it, save it as
  ~/Library/LaunchAgents/local.healthkit.plist, and run:
    launchctl bootstrap gui/$UID ~/Library/LaunchAgents/local.healthkit.plist
  To reload the configuration:
    launchctl kill HUP gui/$UID/local.healthkit
-->
"""


def systemd_unit(paths: Paths) -> str:
    program, flags = _program(), _flags(paths)
    if re.search(r"""["'\\$]""", program[0]):  # systemd refuses these in a program's own path
        program = ["/bin/sh", "-c", 'exec "$@"', "sh", *program]
    serve, validate = (
        " ".join(_quoted(word.replace("$", "$$")) for word in (*program, command, *flags))
        for command in ("serve", "validate")
    )
    folder = paths.config if paths.config.is_dir() else paths.config.parent
    secrets = str(folder / "secrets.env").replace("%", "%%")
    path = _quoted(f"PATH={_search_path()}")
    return _UNIT.format(serve=serve, validate=validate, path=path, secrets=secrets)


def launch_agent(paths: Paths) -> str:
    agent = {
        "Label": "local.healthkit",
        "ProgramArguments": [*_program(), "serve", *_flags(paths)],
        "EnvironmentVariables": {"PATH": _search_path()},
        "StandardErrorPath": str(Path.home() / "Library/Logs/healthkit.log"),
        "KeepAlive": True,
        # What a check's `restart` has started must outlive healthkit.
        "AbandonProcessGroup": True,
    }
    text = plistlib.dumps(agent, sort_keys=False).decode()
    return text.replace("<plist ", f"{_AGENT_HELP}<plist ", 1)


def _program() -> list[str]:
    script = Path(sys.executable).with_name("healthkit")
    return [str(script)] if os.access(script, os.X_OK) else [sys.executable, "-m", "healthkit"]


def _flags(paths: Paths) -> list[str]:
    """The state folder is named, since a service may not have this shell's XDG variables."""
    if not paths.config.exists():
        raise click.ClickException(f"{paths.config} does not exist; write it with `healthkit init`")
    flags = ["--config", str(paths.config), "--state-dir", str(paths.state)]
    for word in (*flags, sys.executable):
        if not word.isprintable():
            raise click.ClickException(f"a service file cannot contain the path {word!r}")
    return flags


def _search_path() -> str:
    """This shell's, so that the service finds the same tools."""
    folders = (each for each in os.get_exec_path() if os.path.isabs(each) and each.isprintable())
    return os.pathsep.join(dict.fromkeys(folders)) or os.defpath


def _quoted(word: str) -> str:
    word = word.replace("%", "%%")
    if re.fullmatch(r"[\w@%+=:,./-]+", word):
        return word
    return '"' + word.replace("\\", "\\\\").replace('"', '\\"') + '"'
