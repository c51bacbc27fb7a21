import sqlite3

import click

from healthkit._cli import record
from healthkit._cli.shared import with_paths
from healthkit._config.paths import Paths
from healthkit._config.problems import ConfigError
from healthkit._model.text import one_line
from healthkit._store.database import read_store
from healthkit._system import clock
from healthkit._system.times import local_time
from healthkit._views.explanation import Explanation, explain

_MARGIN = 12


@click.command("explain", epilog=f"{record.TIMES}\n\nExample: healthkit explain box --at 3h")
@click.argument("name")
@click.option("--at", type=record.time, help="Explain the result at this time.")
@with_paths
def command(paths: Paths, name: str, at: float | None) -> int:
    """Show why a check has its result.

    It shows the command, its output, which rules matched, and which notifications were sent.
    """
    if at is not None and at.is_integer():
        at += 0.9995  # `history` prints whole seconds, and a time copied from it means that run

    def read(db: sqlite3.Connection) -> Explanation | None:
        record.validate_name(db, paths, name)
        return explain(db, name, clock.now(), at)

    found = read_store(paths.state, read)
    if found is None:
        when = "yet; try `healthkit run`" if at is None else f"from {local_time(at)} or before"
        raise ConfigError(f"the history in {paths.state} has no result of {name!r} {when}")
    record.print_lines(_lines(found))
    return 0


def _lines(found: Explanation) -> list[tuple[str, str]]:
    result = found.result
    lines = [
        (f"{'Check':{_MARGIN}}{one_line(result.check)}", ""),
        (f"{'Result':{_MARGIN}}{result.state} ({result.reason}): {result.message}", result.state),
    ]
    for title, texts, quoted in (*found.cautions, *found.sections):
        # The bar keeps a tool's text from passing for ours.
        bar = "| " if quoted else ""
        for index, text in enumerate(texts):
            lines.append((f"{'' if index else title:{_MARGIN}}{bar}{text}".rstrip(), ""))
    return lines
