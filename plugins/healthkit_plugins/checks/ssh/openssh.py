"""OpenSSH's command line, and what its complaints mean."""

import functools
import os
import re
from collections.abc import Sequence
from pathlib import Path

from healthkit import Fault, Output, Pattern, Verdict

# ssh takes the first value that it gets for an option, and reads its files last.
FIXED = {
    "BatchMode": "yes",
    "ControlMaster": "no",
    "ControlPath": "none",
    "RemoteCommand": "none",
    "RequestTTY": "no",
    "SessionType": "default",
    "ForkAfterAuthentication": "no",
}
_DEFAULTS = {
    "StrictHostKeyChecking": "yes",
    "NoHostAuthenticationForLocalhost": "no",
    "UpdateHostKeys": "no",
    "ClearAllForwardings": "yes",
    "ForwardAgent": "no",
    "ForwardX11": "no",
    "PermitLocalCommand": "no",
    "LogLevel": "INFO",  # below that, ssh does not say that a connection was closed
}

_CONNECT = r"ssh: connect to host \S+ port \d+: "
_RESOLVE = r"ssh: Could not resolve hostname \S+ "
_DENIED = r"(?:\S+: )?Permission denied \("
# Each is the start of a line, so that a banner's prose matches none. The first that matches counts.
_ERRORS = (
    (
        "host_key",
        r"(?:\S+ )?[Hh]ost key for \S+ has changed|No \S+ host key is known|.* revoked by file"
        r"|Host key verification failed",
        "compare the host's key with the one in known_hosts",
    ),
    (
        "usage_error",
        r"command-line:? line 0: |Bad (?:port|\w+ type|SSH2) |.*: line \d+: Bad configuration"
        r"|.*: terminating, \d+ bad configuration",
        "",
    ),
    (
        "local_error",
        r"Can't open user config file|Bad owner or permissions on|No user exists for uid"
        rf"|{_RESOLVE}(?:Temporary failure|Non-recoverable|System error|Try again)"
        rf"|{_CONNECT}(?:Network is (?:unreachable|down)|Permission denied|Operation not permitted"
        r"|Cannot assign|Can't assign|Address family|Too many open|failure$)",
        "",
    ),
    ("logged_out", rf"{_DENIED}|Received disconnect .*Too many authentication failures", ""),
    ("tool_missing", r"\S*sh: (?:\S+ )*exec: .*not found|\S*sh: .*No such file or directory", ""),
    ("unexpected_output", r"Unable to negotiate with |.*open failed: administratively", ""),
    ("timeout", r"Connection timed out during banner exchange", ""),
    ("unreachable", rf"{_CONNECT}|{_RESOLVE}|channel \d+: open failed: connect failed", ""),
    (
        "unreachable",
        r"(?:kex|ssh)_exchange_identification: (?:read: )?Connection (?:closed|reset)"
        r"|Connection (?:closed|reset) by \S+ port \d+$|Timeout, server \S+ not responding"
        r"|Connection to \S+ closed by remote host|client_loop: send disconnect",
        "",
    ),
)
_BAD_KEY = r'Load key ".*": '
_THROUGH_A_PROXY = r"Connection (?:closed|reset) by UNKNOWN port|stdio forwarding failed"
_NO_AGENT = "-oIdentityAgent=none"
_JUMP_FAILED = "stdio forwarding failed"
_LOG_LINE = re.compile(
    r"^(?:debug\d: |OpenSSH_\d|Authenticated (?:to|using) |Transferred: |Bytes per second: ).*\n?",
    re.MULTILINE,
)
_KEY_TRIED = re.compile(r"^debug1: (?:Offering public|Trying private) key: (.*)", re.MULTILINE)
_KEY_USED = re.compile(r"^debug1: (?:Server accepts|Trying private) key: (.*)", re.MULTILINE)
_LOGGED_IN = re.compile(r"^(?:Authenticated to |debug1: Authentication succeeded).*", re.MULTILINE)
# OpenSSH before 8.7 does not know these, and so cannot have them set in ssh_config either.
_TOO_NEW = re.compile(
    r"^command-line:? line 0: Bad configuration option: "
    r"(sessiontype|forkafterauthentication|knownhostscommand)",
    re.MULTILINE,
)


def error_in_host(host: str) -> str | None:
    """ssh_config can put the name into a shell command, so only a name or an address will do."""
    if not re.fullmatch(r"(?:\w[\w.@+-]*@)?[\w:][\w.:%+-]*", host):
        return "host must be a name or an address, such as box.example.net"
    if host.count(":") == 1:
        return "host must not contain a port; use the key port"
    return None


def flags(config: Path | None, settings: Sequence[str]) -> list[str]:
    fixed, defaults = (map("=".join, each.items()) for each in (FIXED, _DEFAULTS))
    options = [f"-o{setting.strip()}" for setting in (*fixed, *settings, *defaults)]
    return [*(["-F", str(config)] if config else []), *options]


def flags_for_another_try(flags: list[str], output: Output, key: Path | None) -> list[str] | None:
    """For a run whose outcome is an effect of our flags. Each change is made at most once."""
    said, failed = output.stderr, output.exit_code == 255
    better = flags
    if failed and (unknown := _TOO_NEW.search(said)):
        better = [flag for flag in flags if not flag.lower().startswith(f"-o{unknown[1]}=")]
    elif failed and _JUMP_FAILED in said and "open failed" not in said and "-v" not in flags:
        better = ["-v", *flags]  # no -o reaches the ssh of a jump host, whose log may be off
    elif key and other_key(said, key) and not _was_offered(said, key) and _NO_AGENT not in flags:
        better = [_NO_AGENT, *flags]  # the agent's keys go first
    return None if better == flags else better


def other_key(log: str, key: Path) -> str | None:
    """The key with which ssh got in, if that is not this one."""
    logged_in = _LOGGED_IN.search(log)  # what follows is the host's to print
    if not logged_in or _JUMP_FAILED in log:  # then it was the login to a jump host
        return None
    used = _KEY_USED.findall(log, 0, logged_in.start())
    partly = "with partial success" in log  # the host wants several keys, and ours may be one
    if not used or any(_is_key(each, key, log) for each in (used if partly else used[-1:])):
        return None
    return str(re.sub(r" \S+ SHA256:.*", "", used[-1]))


def _was_offered(log: str, key: Path) -> bool:
    return any(_is_key(each, key, log) for each in _KEY_TRIED.findall(log))


def _is_key(logged: str, key: Path, log: str) -> bool:
    """A certificate for the key has another name, but the same fingerprint."""
    name = re.escape(str(key))
    ours = re.search(rf"Will attempt key: {name} \S+ (SHA256:\S+)", log)
    return bool(re.fullmatch(rf"{name}(?: \S+ SHA256:.*)?", logged) or (ours and ours[1] in logged))


def without_log(stderr: str) -> str:
    return _LOG_LINE.sub("", stderr)


def readable(key: str, path: Path) -> Path:
    """ssh goes on without a file that it cannot read, and then blames the host."""
    if path.is_dir() or not os.access(path, os.R_OK):
        cause = "is not a readable file" if path.exists() else "does not exist"
        raise Fault("local_error", f"the {key} {path} {cause}")
    return path


def quoted(path: Path) -> str:
    """As the value of an option, where a space would end it and `%` start a token."""
    return '"{}"'.format(re.sub(r'(["\\])', r"\\\1", str(path)).replace("%", "%%"))


def fault_in(stderr: str) -> Verdict | None:
    """What OpenSSH says went wrong, if it says."""
    for reason, pattern, advice in _ERRORS:
        if line := _line(pattern, stderr):
            if reason == "logged_out" and (bad_key := _line(_BAD_KEY, stderr)):
                return Verdict("local_error", bad_key)
            # ssh words a session that the host refuses as it does a jump that failed.
            if "open failed" in line and _JUMP_FAILED not in stderr:
                return Verdict("unexpected_output", f"the host allows no session: {line}")
            # Only "open failed" is a jump host's word on the host itself.
            may_be_ours = reason == "unreachable" and "open failed" not in line
            if may_be_ours and _line(_THROUGH_A_PROXY, stderr):
                return Verdict("local_error", f"the jump host or proxy did not get through: {line}")
            return Verdict(reason, f"{line.rstrip('.')}; {advice}" if advice else line)
    return None


def _line(pattern: str, text: str) -> str | None:
    found = _at_line_start(pattern).search(text)
    return found[0] if found else None


@functools.cache
def _at_line_start(pattern: str) -> Pattern:
    return Pattern(f"^(?:{pattern}).*")
