from pathlib import Path

import click

from healthkit._cli.shared import with_job
from healthkit._jobs.child import Child, NotStarted, sharing
from healthkit._model.text import warn


@click.command(
    "lock", epilog='Example: healthkit lock claude --hold 5s -- claude -p "Sum up today"'
)
@click.argument("name")
@with_job
def command(name: str, hold: float | None, argv: tuple[str, ...]) -> int:
    """Run a command, never at the same time as a check.

    NAME is the check's `lock`: a name, or a path if it has a /. These commands do not wait for each
    other. No configuration is read. The exit code is the command's.
    """
    if not name.strip():
        raise click.BadParameter("must be a name or a path", param_hint="NAME")
    with sharing(name, Path(), hold):
        try:
            return Child(argv).wait()
        except NotStarted as error:
            warn(str(error))
            return error.exit_code
