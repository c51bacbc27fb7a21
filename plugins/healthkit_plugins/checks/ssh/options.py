"""The keys of an `ssh` check."""

import re
from dataclasses import dataclass, field
from pathlib import Path

import healthkit
from healthkit import Secret
from healthkit_plugins.checks.ssh import openssh
from healthkit_plugins.options import raise_problems

_NOT_WITH_VIA = ("port", "user", "identity_file", "known_hosts_file", "ssh_config", "options")
_OPTION = re.compile(r"\s*([A-Za-z][A-Za-z0-9]*)(?:\s*=\s*|\s+)(\S[^\n\0]*)")


@dataclass
class Options:
    host: Secret | None = None
    """A name, an address or an alias from ssh_config. Give this or `via`."""
    port: int | None = None
    """By default, what ssh_config says, or 22."""
    user: str | None = None
    """By default, what ssh_config says, or the local user."""
    identity_file: Path | None = None
    """The private key that the host must accept. A login with another key is `logged_out`."""
    known_hosts_file: Path | None = None
    """The only place that the host's key is looked for. By default, OpenSSH's own files."""
    ssh_config: Path | None = None
    """Read in place of `~/.ssh/config` and the system's file."""
    options: list[str] | dict[str, str | int | bool] = field(
        default_factory=list, metadata={"no_target": True}
    )
    """Options for `ssh -o`: `["ProxyJump=gate"]` or `{ ProxyJump = "gate" }`."""
    via: healthkit.Command | None = None
    """A wrapper to run in place of ssh, as a list. The remote command is its last argument."""
    command: healthkit.Command | None = None
    """A string to run on the host. The check is then about what it prints."""
    sentinel: bool = True
    """`false` for a host without a shell: only `command` is sent, and `ok_if` decides."""

    def __post_init__(self) -> None:
        errors = {
            "give either host or via": bool(self.host) == bool(self.via),
            "port must be from 1 to 65535": self.port is not None and not 0 < self.port < 65536,
            "user must be a login name": self.user is not None
            and not re.fullmatch(r"\w[\w.@+\\-]*", self.user),
            'via must be a list, such as ["hop", "ssh", "box", "--"]': self.via and self.via.script,
            "command must be a string, which the host's shell reads": self.command
            and not self.command.script,
            "sentinel = false needs a command to take the sentinel's place": not self.sentinel
            and not self.command,
        }
        problems = [text for text, found in errors.items() if found]
        if self.host and self.host.literal is not None:
            problems += filter(None, [openssh.error_in_host(self.host.literal)])
        if self.via:
            given = (key for key in _NOT_WITH_VIA if getattr(self, key))
            problems += [f"{key} is for ssh itself; with via, put it in that list" for key in given]
        problems += filter(None, map(_error_in_option, self.settings()))
        raise_problems(problems)

    def settings(self) -> list[str]:
        if isinstance(self.options, list):
            return self.options
        return [
            f"{key}={('yes' if value else 'no') if isinstance(value, bool) else value}"
            for key, value in self.options.items()
        ]


def _error_in_option(setting: str) -> str | None:
    match = _OPTION.fullmatch(setting)
    if not match:
        return f'options has {setting!r}; write each as "Name=value", without -o'
    fixed = {name.lower(): value for name, value in openssh.FIXED.items()}.get(match[1].lower())
    if fixed and fixed != match[2].strip().lower():
        return f"options cannot set {match[1]}: a check is a fresh connection that asks nothing"
    return None
