import asyncio
import contextlib
from collections.abc import Mapping

import click

from healthkit._alerts.messages import about_healthkit
from healthkit._alerts.sending import outcome_of, send
from healthkit._cli.shared import run_until_signalled, with_paths
from healthkit._config.notifiers import Notifier
from healthkit._config.paths import Paths
from healthkit._config.problems import ConfigError
from healthkit._model.results import EXIT_CODES, State
from healthkit._model.text import did_you_mean, one_line, warn
from healthkit._run.context import Runtime
from healthkit._store import ledger
from healthkit._store.database import Store, StoreError
from healthkit._system import clock
from healthkit._views.formats import columns


@click.command("notify-test", epilog="Example: healthkit notify-test phone")
@click.argument("name", required=False)
@with_paths
def command(paths: Paths, name: str | None) -> int:
    """Send a test message through each notifier, or one.

    Each gets one attempt, with no fallback. The exit code is 2 if any fails. A dead-man ping would
    say that all is well, so it is sent only if you name it or it is the only notifier.
    """
    notifiers = paths.load().notifiers
    chosen = _choose(notifiers, name)
    with contextlib.closing(Store(paths.state)) as store:
        tries = run_until_signalled(_try_all(chosen, Runtime(store)))
    rows: list[tuple[str, ...]] = [("NOTIFIER", "KIND", "OUTCOME", "DETAIL")]
    for each in chosen if name else notifiers.values():
        outcome = tries.get(each.name, ("skipped", "name it to send a ping"))
        rows.append((one_line(each.name, 200), each.sender.plugin.name, *outcome))
    click.echo(columns(rows), nl=False)
    delivered = all(outcome == "delivered" for outcome, _ in tries.values())
    return EXIT_CODES[State.OK if delivered else State.FAILED]


def _choose(notifiers: Mapping[str, Notifier], name: str | None) -> list[Notifier]:
    if not notifiers:
        raise ConfigError("there is no notifier to test; add a [notify.NAME] table")
    if name is None:
        return [each for each in notifiers.values() if not each.every] or list(notifiers.values())
    if name not in notifiers:
        raise ConfigError(f"there is no notifier {name!r}{did_you_mean(name, list(notifiers))}")
    return [notifiers[name]]


async def _try_all(notifiers: list[Notifier], runtime: Runtime) -> dict[str, tuple[str, str]]:
    tries = await asyncio.gather(*(_try(each, runtime) for each in notifiers))
    return {each.name: tried for each, tried in zip(notifiers, tries, strict=True)}


async def _try(notifier: Notifier, runtime: Runtime) -> tuple[str, str]:
    text = f"This is a test of the notifier {one_line(notifier.name, 200)}."
    message = about_healthkit("alive" if notifier.every else "test", State.OK, text)
    outcome, detail = outcome_of(await send(notifier, message, runtime))
    try:
        await runtime.store.write_async(
            lambda db: ledger.add_test(
                db, message, notifier.name, ledger.Try(outcome, clock.now()), detail
            )
        )
    except StoreError as error:
        warn(str(error))
    return "refused" if outcome == "rejected" else outcome, detail or f"id {message.id}"
