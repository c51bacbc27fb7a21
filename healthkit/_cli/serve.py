import os
import signal

import click

from healthkit._cli.shared import with_paths
from healthkit._config.paths import Paths
from healthkit._run.admission import raise_descriptor_limit
from healthkit._system.log import printing_in_background
from healthkit._system.threads import run_loop


def address(text: str) -> tuple[str, int]:
    host, colon, port = text.rpartition(":")
    if not (colon and port.isascii() and port.isdigit() and int(port) <= 65535):
        raise ValueError(f"{text!r} is not HOST:PORT, such as 127.0.0.1:29470")
    return host.strip("[]"), int(port)


@click.command("serve", epilog="Example: healthkit serve --listen 127.0.0.1:29470")
@click.option(
    "--listen",
    type=address,
    default="127.0.0.1:29470",
    show_default=True,
    help="HOST:PORT. Without a host, every address.",
)
@click.option("--watch", is_flag=True, help="Reload when a configuration or plugin file changes.")
@with_paths
def command(paths: Paths, listen: tuple[str, int], watch: bool) -> None:
    """Run checks on schedule, with metrics and a status page.

    It also restarts, captures and notifies. SIGHUP reloads the configuration, and keeps the old one
    if the new one is invalid. SIGTERM stops it, with exit code 0.
    """
    # Until the daemon has its own handlers: nothing is running yet that would need a clean stop.
    signal.signal(signal.SIGTERM, lambda *_: os._exit(0))
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGHUP])  # the daemon takes it once it runs
    from healthkit._server.app import serve

    raise_descriptor_limit()
    with printing_in_background():
        run_loop(serve(paths, *listen, watching=watch))
