"""Running ssh, or the wrapper, so that what it prints is about the check's own key and host."""

import dataclasses
import os
from collections.abc import Callable

from healthkit import Context, Fault, Output, Secret
from healthkit_plugins.checks.ssh import openssh
from healthkit_plugins.checks.ssh.options import Options

_SHORTEST_CONNECT_TIMEOUT = 4


async def connect(
    options: Options, remote: str, context: Context, on_timeout: Callable[[Output], Output]
) -> tuple[Output, str | None]:
    """What was printed, and the key that the host took if that is not `identity_file`."""
    if options.via:
        return await context.run([*options.via.argv, remote], on_timeout=on_timeout), None
    host, key = _host(options), options.identity_file
    config = options.ssh_config and openssh.readable("ssh_config", options.ssh_config)
    flags = openssh.flags(config, _settings(options))
    while True:
        # Just before the check's own deadline, so that ssh can say at which step it waited.
        seconds = int(context.seconds_left)
        limit = [f"-oConnectTimeout={seconds}"] if seconds >= _SHORTEST_CONNECT_TIMEOUT else []
        argv = ["ssh", *flags, *limit, "--", host, remote]
        try:
            output = await context.run(argv, on_timeout=on_timeout)
        except Fault as fault:  # its message quotes the last line, which may be of the debug log
            said = openssh.without_log(fault.message) or "on the host: the command cannot be run"
            raise Fault(fault.reason, said) from None
        if not (better := openssh.flags_for_another_try(flags, output, key)):
            break
        flags = better
    other_key = openssh.other_key(output.stderr, key) if key else None
    return dataclasses.replace(output, stderr=openssh.without_log(output.stderr)), other_key


def _host(options: Options) -> str:
    host = options.host.reveal() if options.host else ""
    if problem := openssh.error_in_host(host):
        raise Fault("local_error", problem)
    if options.host and options.host.literal is None:
        Secret(host.rpartition("@")[2].lower())  # as ssh prints it
    return host


def _settings(options: Options) -> list[str]:
    """ssh takes the first value that it gets for a setting."""
    settings = [f"Port={options.port}"] if options.port else []
    settings += [f"User={options.user}"] if options.user else []
    if path := options.identity_file:
        identity = openssh.quoted(openssh.readable("identity_file", path))
        # The keys of ssh_config are offered too, and only the debug log says which one got in.
        settings += [f"IdentityFile={identity}", "IdentitiesOnly=yes", "LogLevel=DEBUG1"]
    if not (path := options.known_hosts_file):
        return settings + options.settings()
    # ssh may create the file if it is told to accept new keys.
    if not any("stricthostkeychecking" in each.lower() for each in options.settings()):
        openssh.readable("known_hosts_file", path)
    # A key from any other source would be enough for ssh.
    no_others = [
        f"GlobalKnownHostsFile={os.devnull}",
        "KnownHostsCommand=none",
        "VerifyHostKeyDNS=no",
    ]
    return [
        *settings,
        f"UserKnownHostsFile={openssh.quoted(path)}",
        *options.settings(),
        *no_others,
    ]
