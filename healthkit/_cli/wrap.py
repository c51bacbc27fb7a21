import contextlib
import sys
from typing import Any

import click

from healthkit._cli.shared import duration, with_job, with_paths
from healthkit._config.paths import Paths
from healthkit._jobs.reporting import JobReport
from healthkit._jobs.wrap import Flags, WrappedJob


@click.command(
    "wrap",
    epilog='Example: healthkit wrap morning --nonce -- claude -p "Sum up my inbox. '
    'End with {nonce} on a line of its own."',
)
@click.argument("name")
@click.option(
    "--nonce",
    is_flag=True,
    help="Put a fresh value in place of {nonce} and in $HEALTHKIT_NONCE. Stdout must end with it.",
)
@click.option("--timeout", type=duration, help="Stop the job after this long, and exit 124.")
@click.option("--no-overlap", is_flag=True, help="Exit 3 if an earlier run is still going.")
@click.option("--url", metavar="DAEMON", help="Report to `healthkit serve` at this address.")
@click.option("--stream", is_flag=True, help="Pass stdout on as it comes, and only judge it.")
@with_job
@with_paths
def command(paths: Paths, name: str, url: str | None, argv: tuple[str, ...], **given: Any) -> int:
    """Run a scheduled job, and report it to its heartbeat.

    Stdout is passed on. If it is a notice such as "Not logged in", is help text, or lacks its
    nonce, it goes to stderr instead. The exit code is the job's, or 3 if the job exited 0 but
    failed. The job runs even if healthkit's configuration or store is broken.
    """
    flags = Flags(**given)
    if flags.nonce and flags.stream:
        raise click.UsageError("--stream cannot be combined with --nonce, which buffers stdout")
    if flags.timeout is not None and flags.timeout <= 0:
        raise click.BadParameter("must be positive", param_hint="--timeout")
    with contextlib.redirect_stdout(sys.stderr):  # a plugin's print is not the job's reply
        return WrappedJob(JobReport(paths, name, url), argv, flags).run()
