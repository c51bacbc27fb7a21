"""For plugin authors: run a plugin that is not installed, and hold it to the contract."""

import contextlib
import dataclasses
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from pathlib import Path
from types import ModuleType
from typing import Any

from healthkit._alerts.messages import compose
from healthkit._alerts.sending import send
from healthkit._config.loading import Config
from healthkit._config.notifiers import read_notifier
from healthkit._config.plans import Plan, Planner
from healthkit._config.problems import Location
from healthkit._config.reference import options_of
from healthkit._library.one_check import plan_alone
from healthkit._model.results import WORKING, Fault, Output, Result, State, Undelivered
from healthkit._monitor.acting import ActingEngine
from healthkit._monitor.once import run_once
from healthkit._plugins.catalog import Catalog
from healthkit._run.context import Runtime
from healthkit._store.database import Store
from healthkit._system.threads import run_loop
from healthkit._trials.fakes import Answer, Script
from healthkit._trials.lies import ERROR_PAGE, LIES, SILENCE

__all__ = ["assert_contract", "run_check", "send_message"]

_PATIENCE = "3s"
_SERVER_FAULTS: dict[str, Answer] = {
    "refuses the connection": Fault("unreachable", "connection refused"),
    "times out": Fault("timeout", "no answer"),
    "hangs": lambda sent: None,
}


def run_check(
    check: Mapping[str, Any],
    *,
    plugins: Mapping[str, ModuleType],
    commands: Mapping[str, Answer] | None = None,
    network: Mapping[str, Answer] | None = None,
    state_dir: Path | None = None,
) -> Result:
    """Run a check as `healthkit run --act` would, with modules that need not be installed.

    `plugins` gives each module its name. A validator or reporter is turned on by a sub-table of
    that name in `check`. Calls with the same `state_dir` share their memory and events. Raises
    `ConfigError` for a wrong table or hook, and `AssertionError` if a reporter raises.

    With `commands`, nothing is really started: it maps a program's name to its answer, and any
    other program is missing. With `network`, `healthkit.net` connects to nothing: it maps the start
    of a URL, or `host:port`, to its answer, and any other server is unreachable.

    An answer is an `Output`, a `Fault`, or a function. The function gets each text that is sent
    (for HTTP, the whole request), and returns an `Output` or None.
    """
    plan = plan_alone(Planner(Catalog(given=plugins)), check, "check")
    return run_loop(_run(plan, _script(commands), _script(network), state_dir))


def send_message(
    plugin: ModuleType,
    options: Mapping[str, Any],
    result: Result,
    event: str | None = None,
    *,
    commands: Mapping[str, Answer] | None = None,
    network: Mapping[str, Answer] | None = None,
) -> None:
    """Send the message for a result through a notifier, once. Raises `Undelivered` if it fails.

    `event` is by default the result's state. `commands` and `network` are as for `run_check`.
    """
    if error := _send(plugin, options, result, event, _script(commands), _script(network)):
        raise error


def assert_contract(plugin: ModuleType, options: Mapping[str, Any]) -> None:
    """Test that a kind or a notifier handles faults. `options` is its table, without `kind`.

    Its hooks must load, each option must have a meaning, and a run must not be a `plugin_error`. A
    kind that runs a command must neither pass nor fail when the command is missing, says nothing,
    or prints a login notice, an error page or its help text. One that uses `healthkit.net` must not
    pass when the server answers 503, refuses the connection or hangs. A notifier must not call a
    message delivered after a 500, a refused connection, a timeout, or a command that fails.
    """
    described = options_of(getattr(plugin, "Options", None))
    errors = [f"the option {o.name} has no docstring below it" for o in described if not o.meaning]
    is_notifier = hasattr(plugin, "healthkit_send_message")
    if is_notifier:
        errors += _notifier_errors(plugin, options)
    if hasattr(plugin, "healthkit_run_check") or not is_notifier:
        errors += _kind_errors(plugin, options)
    if errors:
        raise AssertionError("\n".join([f"{plugin.__name__} breaks the contract:", *errors]))


def _kind_errors(plugin: ModuleType, options: Mapping[str, Any]) -> Iterator[str]:
    def run(commands: Script, network: Script, **keys: str) -> Result:
        planner = Planner(Catalog(given={"kind": plugin}))
        plan = plan_alone(planner, {**keys, **options, "kind": "kind"}, "check")
        return run_loop(_run(plan, commands, network, None))

    commands, network = Script({}), Script({})
    result = run(commands, network)
    if result.reason == "plugin_error" or (commands.asked and result.state != "could_not_run"):
        yield _gives("when its command is missing" if commands.asked else "as it is", result)
    for lie, texts in LIES.items() if commands.asked else ():
        results = (run(Script({}, Output(text, exit_code=0)), Script({})) for text in texts)
        if wrong := [each for each in results if _is_unfounded(each)]:
            yield _gives(f"when its command prints {lie}", wrong[0])
    pages = [Output(text, status=503) for text in (*LIES[SILENCE], *LIES[ERROR_PAGE])]
    faults = {"answers 503": pages} | {name: [each] for name, each in _SERVER_FAULTS.items()}
    # A plugin's option of that name would hide the check's own limit.
    limit = {} if hasattr(getattr(plugin, "Options", None), "timeout") else {"timeout": _PATIENCE}
    for fault, answers in faults.items() if network.asked else ():
        for server in (Script({}, answer) for answer in answers):
            result = run(Script({}), server, **limit)
            # A kind that only connects is right to pass whatever the server would have said.
            passes = result.state in WORKING and (server.heard or not server.connected)
            if passes or result.reason == "plugin_error":
                yield _gives(f"when its server {fault}", result)
                break


def _is_unfounded(result: Result) -> bool:
    # A kind whose subject is the login or the server rightly fails on their notices.
    fails = result.state == "failed" and result.reason not in ("logged_out", "server_error")
    return fails or result.state in WORKING or result.reason == "plugin_error"


def _gives(when: str, result: Result) -> str:
    return f"{when}, it gives {result.state}/{result.reason}: {result.message}"


def _notifier_errors(plugin: ModuleType, options: Mapping[str, Any]) -> Iterator[str]:
    result = Result(
        check="check",
        kind="command",
        state=State.FAILED,
        reason="rule_matched",
        message="a test of the notifier's contract",
        started_at=datetime(2000, 1, 1, tzinfo=UTC),
    )
    faults: dict[str, Answer] = {
        "answers 500": Output(LIES[ERROR_PAGE][0], status=500),
        "refuses the connection": _SERVER_FAULTS["refuses the connection"],
        "times out": _SERVER_FAULTS["times out"],
    }
    for fault, answer in faults.items():
        command, server = Script({}, Output(stderr="failed\n", exit_code=1)), Script({}, answer)
        delivered = not _send(plugin, options, result, None, command, server)
        if delivered and server.asked:
            yield f"when its server {fault}, it calls the message delivered"
        elif delivered and command.asked:
            yield "when its command fails, it calls the message delivered"
        if not server.asked:
            return


def _script(answers: Mapping[str, Answer] | None) -> Script | None:
    return None if answers is None else Script(answers)


def _fake(runtime: Runtime, commands: Script | None, network: Script | None) -> None:
    if commands:
        runtime.start_process = runtime.start_conversation = commands.start_process
    runtime.fake_network = network.connect if network else None


def _send(
    plugin: ModuleType,
    options: Mapping[str, Any],
    result: Result,
    event: str | None,
    commands: Script | None,
    network: Script | None,
) -> Undelivered | None:
    location = Location("", ("notify", "notifier"))
    table = {"kind": "notifier", **options}
    catalog = Catalog(given={"notifier": plugin})
    notifier = read_notifier(catalog, "notifier", table, location, Path.cwd())
    location.raise_problems()
    assert notifier
    result = dataclasses.replace(result, state=State(result.state))
    message = compose(event or result.state.value, result)
    with contextlib.closing(Store(None)) as store:
        runtime = Runtime(store)
        _fake(runtime, commands, network)
        return run_loop(send(notifier, message, runtime))


async def _run(
    plan: Plan, commands: Script | None, network: Script | None, state_dir: Path | None
) -> Result:
    with contextlib.closing(ActingEngine(state_dir)) as engine:
        _fake(engine.runtime, commands, network)
        await engine.configure(Config({plan.check.name: plan}))
        [status] = await run_once(engine, [plan])
        await engine.finish()
    if complaints := list(engine.reporters.last_error.values()):
        raise AssertionError("; ".join(complaints))
    return status.last()
