import os
import shlex
import sys
from collections.abc import Iterator
from pathlib import Path

import click

from healthkit._cli.service_files import launch_agent, systemd_unit
from healthkit._cli.shared import with_paths
from healthkit._config.paths import Paths, config_path
from healthkit._model.text import warn
from healthkit._plugins.catalog import Catalog, Group
from healthkit._plugins.plugin import PluginError, summary

_FILE_NAME = "healthkit.toml"
_HEAD = """\
## `healthkit run` runs these checks once; `healthkit serve` keeps running them.
## `healthkit plugins KIND` lists a kind's keys. To turn a table on, delete the `# ` on its lines.
"""


@click.command("init", epilog="Example: healthkit init --config ~/.config/healthkit/healthkit.toml")
@click.option(
    "--service",
    is_flag=True,
    help="Write nothing. Print a systemd user unit, or on macOS a launch agent, that runs `serve`.",
)
@with_paths
def command(paths: Paths, service: bool) -> None:
    """Write a starter file for this machine and its tools.

    It goes to ./healthkit.toml, or where --config says, and never replaces a file. Nothing is run
    and no credential is copied. Checks that cost money are commented out.
    """
    if service:
        click.echo(
            launch_agent(paths) if sys.platform == "darwin" else systemd_unit(paths), nl=False
        )
        return
    path = config_path(paths.config_flag or Path(_FILE_NAME))
    if path.is_dir():
        if any(path.glob("*.toml")):
            raise click.ClickException(f"{path} already has a configuration; nothing was written")
        path /= _FILE_NAME
    # What works at once comes before what is commented out.
    parts = sorted(_starters(), key=lambda text: "\n[" not in f"\n{text}")
    _create(path, "\n".join([_HEAD, *parts]))
    is_default = path == config_path(Path(os.environ.get("HEALTHKIT_CONFIG") or _FILE_NAME))
    flag = "" if is_default else f" --config {shlex.quote(str(path))}"
    click.echo(f"Wrote {path}. Look it over, then try: healthkit run{flag}")


def _starters() -> Iterator[str]:
    """A kind's or notifier's module may have a function `starter() -> str`, which gives TOML."""
    catalog = Catalog()
    groups = (Group.CHECKS, Group.NOTIFIERS)
    for group, name in [(each, name) for each in groups for name in catalog.names(each)]:
        try:
            text = getattr(catalog.load(group, name).module, "starter", str)().strip()
        except PluginError as error:
            warn(str(error))
        except Exception as error:  # one plugin's fault must not cost the others their part
            warn(f"the starter of {name} raised {summary(error)}")
        else:
            yield from [f"{text}\n"] if text else []


def _create(path: Path, text: str) -> None:
    if os.path.lexists(path):
        raise click.ClickException(f"{path} already exists, and is left as it is")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("x", encoding="utf-8") as file:
            file.write(text)
    except OSError as error:
        raise click.ClickException(f"cannot write {path}: {error.strerror}") from None
